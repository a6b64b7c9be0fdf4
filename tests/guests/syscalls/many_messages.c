/* recvmmsg fills only the messages that it counts, each as far as its own length. */
#include "calls.h"

static void check(void)
{
    enum {
        COUNT = 6
    };
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    char buffers[COUNT][4];
    struct iovec parts[COUNT];
    struct mmsghdr messages[COUNT];
    memset(buffers, '.', sizeof buffers);
    for (int i = 0; i < COUNT; i++) {
        parts[i] = (struct iovec){buffers[i], 4};
        messages[i] = (struct mmsghdr){{.msg_iov = &parts[i], .msg_iovlen = 1}, 99};
        if (i < COUNT - 1)
            CHECK_EQUAL(send(ends[0], "abcde", i + 1, 0), i + 1);
    }
    CHECK_EQUAL(recvmmsg(ends[1], messages, COUNT, MSG_DONTWAIT, NULL), COUNT - 1);
    CHECK_BYTES(buffers, "a...ab..abc.abcdabcd....");
    CHECK_EQUAL(messages[2].msg_len, 3);
    CHECK_EQUAL(messages[4].msg_hdr.msg_flags, MSG_TRUNC);
    CHECK_EQUAL(messages[5].msg_len, 99);
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
