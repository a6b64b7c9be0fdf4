/* An address is cut to the room that it was given, and its full length comes back. */
#include <netinet/in.h>

#include "calls.h"

static void check(void)
{
    struct sockaddr_in own = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof own;
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK(bind(fd, (struct sockaddr *)&own, length) == 0);
    CHECK(getsockname(fd, (struct sockaddr *)&own, &length) == 0);
    CHECK_EQUAL(sendto(fd, "abc", 3, 0, (struct sockaddr *)&own, length), 3);

    struct sockaddr_in sender = {.sin_addr = {77}};
    char buffer[] = "...";
    length = 4;
    CHECK_EQUAL(recvfrom(fd, buffer, 2, MSG_TRUNC, (struct sockaddr *)&sender, &length), 3);
    CHECK_BYTES(buffer, "ab.");
    CHECK_EQUAL(length, sizeof sender);
    CHECK_EQUAL(sender.sin_port, own.sin_port);
    CHECK_EQUAL(sender.sin_addr.s_addr, 77);
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
