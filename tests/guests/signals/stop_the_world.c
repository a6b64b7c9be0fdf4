/* Threads are suspended and resumed by signals, as a garbage collector does it. */
#include <semaphore.h>

#include "signalling.h"
#include "threading.h"

static sem_t acknowledged;
static volatile long progress;

static void suspend(int number, siginfo_t *info, void *context)
{
    sigset_t all_but_resume;
    sigfillset(&all_but_resume);
    sigdelset(&all_but_resume, SIGUSR2);
    sem_post(&acknowledged);
    sigsuspend(&all_but_resume);
    sem_post(&acknowledged);
}

static void *work(void *unused)
{
    for (;;)
        if (++progress % 1000 == 0)
            usleep(10);
    return NULL;
}

static void tell(pthread_t threads[3], int number)
{
    for (int index = 0; index < 3; index++)
        pthread_kill(threads[index], number);
    for (int index = 0; index < 3; index++)
        CHECK(sem_wait(&acknowledged) == 0);
}

int main(void)
{
    sem_init(&acknowledged, 0, 0);
    handle_signal(SIGUSR1, suspend, SA_RESTART);
    handle_signal(SIGUSR2, count_signal, 0);
    mask_signal(SIG_BLOCK, SIGUSR2);
    pthread_t threads[3];
    for (int index = 0; index < 3; index++)
        threads[index] = start_thread(work, NULL);
    for (int round = 0; round < 20; round++) {
        tell(threads, SIGUSR1);
        long before = progress;
        usleep(200);
        CHECK_EQUAL(progress, before);
        tell(threads, SIGUSR2);
    }
}
