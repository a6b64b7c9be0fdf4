/* POSIX timers notify by a signal with a value, and by a new thread. */
#include <semaphore.h>

#include "signalling.h"

static sem_t expired;

static void on_signal(int number, siginfo_t *info, void *context)
{
    CHECK_EQUAL(info->si_code, SI_TIMER);
    sem_post(info->si_value.sival_ptr);
}

static void on_thread(union sigval value)
{
    sem_post(value.sival_ptr);
}

static void await_timer(struct sigevent event)
{
    timer_t timer;
    event.sigev_value.sival_ptr = &expired;
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000000}}, NULL) == 0);
    CHECK(TEMP_FAILURE_RETRY(sem_wait(&expired)) == 0);
    CHECK(timer_delete(timer) == 0);
}

int main(void)
{
    sem_init(&expired, 0, 0);
    handle_signal(SIGRTMAX, on_signal, 0);
    await_timer((struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMAX});
    await_timer(
        (struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_thread});
}
