/* A thread with descriptors of its own redirects only its own output. */
#include "calls.h"

static void *redirect(void *unused)
{
    CHECK(unshare(CLONE_FILES) == 0);
    CHECK_EQUAL(dup2(file_holding("file", ""), 1), 1);
    SAY("not printed\n");
    return unused;
}

int main(void)
{
    CHECK(pthread_join(start_thread(redirect, NULL), NULL) == 0);
    SAY("printed\n");
}
