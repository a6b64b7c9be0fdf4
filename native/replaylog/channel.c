#include "replaylog/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

bool channel_send(int socket, struct iovec head, struct iovec text, int fd, int flags)
{
    struct iovec parts[] = {head, text};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    union descriptor_space control = {.bytes = {0}};
    if (fd >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof(fd));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL)) >= 0;
}

ssize_t channel_receive(int socket, struct iovec buffer, int *fd, int flags)
{
    union descriptor_space control;
    struct msghdr message = {
        .msg_iov = &buffer,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = CMSG_LEN(sizeof(*fd)),
    };
    /* A peer that dies with a message unread causes one ECONNRESET, ahead of what it has sent. */
    ssize_t size;
    do
        size = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
    while (size < 0 && (errno == EINTR || errno == ECONNRESET));

    *fd = -1;
    if (size >= 0 && message.msg_controllen >= CMSG_LEN(sizeof(*fd)) &&
        control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
    return size;
}
