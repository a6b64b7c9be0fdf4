/* posix_spawn applies its file actions and reports a failed exec, from several threads. */
#include <spawn.h>

#include "threading.h"

static void *spawn_echo(void *unused)
{
    int ends[2];
    CHECK(pipe2(ends, O_CLOEXEC) == 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], 1);
    posix_spawn_file_actions_addclosefrom_np(&actions, 3);
    char *arguments[] = {"echo", "hello", NULL}, line[16] = "";
    pid_t child;
    CHECK_EQUAL(posix_spawn(&child, "missing", &actions, NULL, arguments, environ), ENOENT);
    CHECK_EQUAL(posix_spawnp(&child, "echo", &actions, NULL, arguments, environ), 0);
    CHECK_EQUAL(read(ends[0], line, sizeof line), 6);
    CHECK_EQUAL(wait_for(child), 0);
    SAY("%s", line);
    return NULL;
}

int main(void)
{
    run_threads(3, spawn_echo);
}
