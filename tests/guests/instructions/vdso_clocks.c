/* The vDSO's clocks agree with the kernel's, and are the same in the replay. */
// output: varies
#include <sys/auxv.h>

#include "check.h"

static long nanoseconds(struct timespec time)
{
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(void)
{
    CHECK(memcmp((void *)getauxval(AT_SYSINFO_EHDR), "\177ELF", 4) == 0);
    struct timespec before, during, after;
    for (clockid_t clock = CLOCK_REALTIME; clock <= CLOCK_BOOTTIME; clock++) {
        CHECK(syscall(SYS_clock_gettime, clock, &before) == 0);
        CHECK(clock_gettime(clock, &during) == 0);
        CHECK(syscall(SYS_clock_gettime, clock, &after) == 0);
        CHECK(nanoseconds(before) <= nanoseconds(during));
        CHECK(nanoseconds(during) <= nanoseconds(after));
        CHECK(clock_getres(clock, &before) == 0);
        printf("%ld %ld\n", nanoseconds(during), nanoseconds(before));
    }
    CHECK_FAILS(clock_gettime(99, &during), EINVAL);
    struct timeval day;
    time_t stored, returned = time(&stored);
    CHECK(gettimeofday(&day, NULL) == 0);
    CHECK(stored == returned && day.tv_sec >= returned);
    printf("%ld %ld\n", stored, day.tv_usec);
}
