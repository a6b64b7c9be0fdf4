/* The vDSO is a shared object with the kernel's name, symbols and versions. */
#include <dlfcn.h>
#include <sys/auxv.h>

#include "memory.h"

static void *find(const char *name)
{
    void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
    CHECK(vdso);
    void *function = dlvsym(vdso, name, "LINUX_2.6");
    Dl_info place;
    CHECK(function && dladdr(function, &place));
    CHECK_EQUAL(place.dli_fbase, getauxval(AT_SYSINFO_EHDR));
    return function;
}

int main(void)
{
    REQUIRE(getauxval(AT_SYSINFO_EHDR));
    int (*get_clock)(clockid_t, struct timespec *) = find("__vdso_clock_gettime");
    int (*get_resolution)(clockid_t, struct timespec *) = find("__vdso_clock_getres");
    int (*get_day)(struct timeval *, void *) = find("gettimeofday");
    time_t (*get_time)(time_t *) = find("__vdso_time");
    int (*get_cpu)(unsigned *, unsigned *, void *) = find("__vdso_getcpu");

    struct timespec now, resolution;
    struct timeval day;
    unsigned cpu = -1;
    time_t before = get_time(NULL);
    CHECK(get_clock(CLOCK_REALTIME, &now) == 0 && get_day(&day, NULL) == 0);
    CHECK(before > 0 && before <= now.tv_sec && now.tv_sec <= day.tv_sec);
    CHECK(get_resolution(CLOCK_MONOTONIC, &resolution) == 0 && resolution.tv_nsec > 0);
    CHECK(get_cpu(&cpu, NULL, NULL) == 0 && cpu != -1U);
    CHECK_EQUAL(get_clock(12345, &now), -EINVAL);
}
