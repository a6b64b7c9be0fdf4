/* The C library finds the first thread's stack, as runtimes with garbage collectors ask it to. */
#include <pthread.h>
#include <sys/resource.h>

#include "memory.h"

int main(void)
{
    pthread_attr_t attributes;
    char *start;
    size_t size;
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_STACK, &limit) == 0);
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    CHECK(pthread_attr_getstack(&attributes, (void **)&start, &size) == 0);
    CHECK(start < (char *)&size && (char *)&size < start + size);
    CHECK(limit.rlim_cur > GB || (size <= limit.rlim_cur && size > limit.rlim_cur / 2));
}
