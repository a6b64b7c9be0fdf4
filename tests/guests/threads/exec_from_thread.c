/* exec in another thread ends the rest, and the new program has the process's id. */
// status: 6
#include "threading.h"

static void *replace(void *path)
{
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    CHECK_FAILS(execl("missing", "missing", NULL), ENOENT);
    execl(path, path, pid, NULL);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        CHECK_EQUAL(gettid(), atoi(argv[1]));
        return 6;
    }
    start_thread(spin_forever, NULL);
    start_thread(wait_forever, NULL);
    join_thread(start_thread(replace, argv[0]));
}
