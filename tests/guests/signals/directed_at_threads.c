/* A signal goes to the thread named, or else to the one that does not block it. */
#include "signalling.h"
#include "threading.h"

static volatile pthread_t receiver;

static void note_receiver(int number, siginfo_t *info, void *context)
{
    receiver = pthread_self();
}

static void await_receiver(pthread_t expected)
{
    while (!receiver)
        sleep_ms(1);
    CHECK(receiver == expected);
    receiver = 0;
}

int main(void)
{
    handle_signal(SIGUSR1, note_receiver, 0);
    handle_signal(SIGUSR2, note_receiver, 0);
    pthread_t spinner = start_thread(spin_forever, NULL);
    mask_signal(SIG_BLOCK, SIGUSR2);
    pthread_t waiter = start_thread(wait_forever, NULL);
    pthread_kill(spinner, SIGUSR1);
    await_receiver(spinner);
    pthread_kill(waiter, SIGUSR1);
    await_receiver(waiter);
    kill(getpid(), SIGUSR2);
    await_receiver(spinner);
}
