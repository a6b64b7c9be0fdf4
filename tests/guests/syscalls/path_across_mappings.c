/* A path counts whole wherever it lies: also if it ends with its mapping, or goes on in a file's
 * pages that nothing has touched. */
#include <sys/stat.h>

#include "check.h"

static ino_t inode_of(const char *path)
{
    struct stat status;
    CHECK_EQUAL(stat(path, &status), 0);
    return status.st_ino;
}

int main(void)
{
    static const char head[] = "/proc/self/", tail[PAGE] = "exe";
    int fd = open("tail", O_RDWR | O_CREAT, 0600);
    CHECK_EQUAL(write(fd, tail, PAGE), PAGE);
    char *pages = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    CHECK(mmap(pages + PAGE, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) != MAP_FAILED);

    char *path = memcpy(pages + PAGE - strlen(head), head, strlen(head));
    CHECK_EQUAL(inode_of(path), inode_of(program_invocation_name));

    CHECK_EQUAL(mprotect(pages + PAGE, PAGE, PROT_NONE), 0);
    CHECK_FAILS(access(path, F_OK), EFAULT);
    path = memcpy(pages + PAGE - sizeof("tail"), "tail", sizeof("tail"));
    CHECK_EQUAL(inode_of(path), inode_of("tail"));

    CHECK_EQUAL(mprotect(pages, PAGE, PROT_NONE), 0);
    CHECK_FAILS(access(path, F_OK), EFAULT);
}
