/* Does most of its work a million frames deep. */
#include <pthread.h>

#include "work.h"

KEEP static void work(void)
{
    SPIN(50000000);
}

KEEP static void descend(long depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        work();
}

KEEP static void *start(void *argument)
{
    descend(1000000);
    return argument;
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 20);
    pthread_t thread;
    pthread_create(&thread, &attributes, start, NULL);
    return pthread_join(thread, NULL);
}
