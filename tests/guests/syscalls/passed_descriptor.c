/* A descriptor arrives in a control message, and the header keeps its own pointers. */
#include "calls.h"

static void check(void)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    union {
        struct cmsghdr head;
        char bytes[64];
    } control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    int fd = pipe_holding("passed");
    memcpy(CMSG_DATA(&control.head), &fd, sizeof fd);
    char byte = 'x';
    struct iovec part = {&byte, 1};
    struct msghdr header = {NULL, 0, &part, 1, &control, CMSG_SPACE(sizeof fd)};
    CHECK_EQUAL(sendmsg(ends[0], &header, 0), 1);

    memset(&control, 0x55, sizeof control);
    byte = 0;
    header.msg_controllen = sizeof control;
    CHECK_EQUAL(recvmsg(ends[1], &header, 0), 1);
    CHECK(byte == 'x' && header.msg_iov == &part && header.msg_control == &control);
    CHECK_EQUAL(header.msg_controllen, CMSG_SPACE(sizeof fd));
    CHECK_EQUAL(control.bytes[CMSG_SPACE(sizeof fd)], 0x55);
    memcpy(&fd, CMSG_DATA(&control.head), sizeof fd);
    CHECK_BYTES(read_rest(fd), "passed");
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
