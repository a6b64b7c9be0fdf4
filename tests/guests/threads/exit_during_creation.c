/* The process ends while threads are starting more threads. */
#include "threading.h"

static void *multiply(void *function)
{
    pthread_t thread;
    for (;;)
        if (pthread_create(&thread, NULL, function, NULL) == 0)
            pthread_join(thread, NULL);
    return NULL;
}

static void *nothing(void *unused)
{
    return NULL;
}

int main(void)
{
    for (int count = 0; count < 3; count++)
        start_thread(multiply, nothing);
    sleep_ms(10);
}
