/* An exec that fails says why, and leaves the program as it was. */
#include "signalling.h"

static const char *create(const char *name, const char *text, int mode)
{
    int file = open(name, O_WRONLY | O_CREAT, mode);
    dprintf(file, "%s", text);
    close(file);
    return name;
}

int main(int argc, char **argv)
{
    handle_signal(SIGUSR1, count_signal, 0);
    CHECK_FAILS(execv("missing", argv), ENOENT);
    CHECK_FAILS(execv(".", argv), EACCES);
    CHECK_FAILS(execv(create("plain", "#!/bin/sh\n", 0644), argv), EACCES);
    CHECK_FAILS(execv("plain/below", argv), ENOTDIR);
    CHECK_FAILS(execv(create("text", "echo\n", 0755), argv), ENOEXEC);
    CHECK_FAILS(execv(create("cut", "\177ELF", 0755), argv), ENOEXEC);
    CHECK_FAILS(execv(create("orphan", "#!/missing\n", 0755), argv), ENOENT);
    CHECK_FAILS(execv(create("circle", "#!./circle\n", 0755), argv), ELOOP);
    CHECK_FAILS(syscall(SYS_execve, 8, argv, environ), EFAULT);
    CHECK_FAILS(syscall(SYS_execve, "/bin/true", 8, environ), EFAULT);
    static char huge[200000];
    memset(huge, 'x', sizeof huge - 1);
    CHECK_FAILS(execl("/bin/true", "true", huge, NULL), E2BIG);
    raise(SIGUSR1);
    CHECK_EQUAL(signals_seen, 1);
}
