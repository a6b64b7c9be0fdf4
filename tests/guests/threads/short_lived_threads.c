/* Threads come and go, joined and detached, and their stacks are used again. */
#include <semaphore.h>

#include "threading.h"

static sem_t finished;

static void *finish(void *argument)
{
    sem_post(&finished);
    return argument;
}

int main(void)
{
    sem_init(&finished, 0, 0);
    for (long round = 0; round < 150; round++) {
        pthread_detach(start_thread(finish, NULL));
        CHECK_EQUAL(join_thread(start_thread(finish, (void *)round)), round);
    }
    for (int count = 0; count < 300; count++)
        CHECK(sem_wait(&finished) == 0);
}
