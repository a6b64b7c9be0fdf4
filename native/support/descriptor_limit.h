/* A guest may have used up its descriptors when the recorder needs a few for a moment.
 * LIFT_DESCRIPTOR_LIMIT() raises the soft limit to the hard one until the end of its scope. */
#pragma once

#include <sys/resource.h>

static inline struct rlimit lift_descriptor_limit(void)
{
    struct rlimit limit = {0};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit;
}

static inline void restore_descriptor_limit(const struct rlimit *limit)
{
    if (limit->rlim_cur < limit->rlim_max)
        setrlimit(RLIMIT_NOFILE, limit);
}

#define LIFT_DESCRIPTOR_LIMIT()                                                            \
    __attribute__((cleanup(restore_descriptor_limit), unused)) struct rlimit guest_limit = \
        lift_descriptor_limit()
