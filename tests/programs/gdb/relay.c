/* Three named threads take turns, each waiting in a system call for the one before. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/prctl.h>

enum {
    RUNNERS = 3,
    LAPS = 4
};

static const char *const names[RUNNERS] = {"first", "<a&'b>", "bad\033[1m\xff"};
static sem_t batons[RUNNERS];
__thread long own_number;
int legs;

static void run_leg(long runner)
{
    legs += runner >= 0;
}

static void *run(void *argument)
{
    long runner = (long)argument;
    prctl(PR_SET_NAME, names[runner]);
    own_number = 100 + runner;
    for (int lap = 0; lap < LAPS; lap++) {
        sem_wait(&batons[runner]);
        run_leg(runner);
        sem_post(&batons[(runner + 1) % RUNNERS]);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[RUNNERS];
    for (long runner = 0; runner < RUNNERS; runner++)
        sem_init(&batons[runner], 0, runner == 0);
    for (long runner = 0; runner < RUNNERS; runner++)
        pthread_create(&threads[runner], NULL, run, (void *)runner);
    for (long runner = 0; runner < RUNNERS; runner++)
        pthread_join(threads[runner], NULL);
    return legs != RUNNERS * LAPS;
}
