/* The process goes on after its first thread has ended, and can still map files and fork. */
#include <dlfcn.h>

#include "threading.h"

static void *outlive(void *first)
{
    join_thread((pthread_t)first);
    CHECK(dlopen("libm.so.6", RTLD_NOW));
    pid_t child = checked_fork();
    if (child == 0)
        _exit(4);
    CHECK_EQUAL(wait_for(child), 4);
    puts("last");
    return NULL;
}

int main(void)
{
    start_thread(outlive, (void *)pthread_self());
    pthread_exit(NULL);
}
