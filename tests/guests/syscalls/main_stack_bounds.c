/* pthread_getattr_np finds the first thread's stack, for which it reads /proc/self/maps. */
#include <sys/resource.h>

#include "calls.h"

int main(void)
{
    pthread_attr_t attributes;
    char *low;
    size_t size;
    struct rlimit limit;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    CHECK(pthread_attr_getstack(&attributes, (void **)&low, &size) == 0);
    CHECK(low < (char *)&size && (char *)&size < low + size);
    CHECK(getrlimit(RLIMIT_STACK, &limit) == 0);
    CHECK(size <= limit.rlim_cur);
    CHECK(limit.rlim_cur == RLIM_INFINITY || size > limit.rlim_cur / 2);
}
