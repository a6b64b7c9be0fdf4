/* /proc/self/exe is the program, by every name and in every call. */
#include <limits.h>

#include "calls.h"

static void check_link(int directory, const char *path, const char *program)
{
    char target[PATH_MAX] = "";
    CHECK_EQUAL(readlinkat(directory, path, target, sizeof target), strlen(program));
    CHECK(strcmp(target, program) == 0);
    CHECK_EQUAL(readlinkat(directory, path, target, 3), 3);

    struct stat expected;
    struct stat status;
    CHECK(stat(program, &expected) == 0);
    CHECK(fstatat(directory, path, &status, 0) == 0 && status.st_ino == expected.st_ino);
    CHECK(fstat(openat(directory, path, O_RDONLY), &status) == 0);
    CHECK_EQUAL(status.st_ino, expected.st_ino);
    CHECK(fstatat(directory, path, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode));
    CHECK(faccessat(directory, path, X_OK, 0) == 0);
}

int main(int count, char **arguments)
{
    char *program = realpath(arguments[0], NULL);
    char path[64];
    check_link(AT_FDCWD, "/proc/self/exe", program);
    check_link(AT_FDCWD, "/proc/thread-self/exe", program);
    snprintf(path, sizeof path, "/proc//%d/./exe", getpid());
    check_link(AT_FDCWD, path, program);
    check_link(open("/proc/self", O_PATH), "exe", program);
    CHECK(strcmp(realpath("/proc/self/exe", NULL), program) == 0);

    CHECK(symlink("elsewhere", "exe") == 0);
    CHECK_EQUAL(readlink("exe", path, sizeof path), 9);
}
