/* A mapping shows what the kernel copied into its file. */
#include <sys/sendfile.h>

#include "calls.h"

static void check(void)
{
    int source = file_holding("source", "abcd");
    int fd = file_holding("file", "........");
    char *memory = map_shared(fd, 1);
    CHECK_EQUAL(sendfile(fd, source, NULL, 2), 2);
    CHECK_EQUAL(copy_file_range(source, NULL, fd, &(off_t){3}, 2, 0), 2);
    CHECK_EQUAL(splice(pipe_holding("e"), NULL, fd, &(off_t){6}, 1, 0), 1);
    CHECK_BYTES(memory, "ab.cd.e.");
    munmap(memory, PAGE);
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
