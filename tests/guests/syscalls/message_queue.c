/* A System V message arrives with its type, in a thread that waited for it. */
#include <sys/msg.h>

#include "calls.h"

struct message {
    long type;
    char text[8];
};

static int queue;

static void *send_soon(void *unused)
{
    sleep_ms(5);
    CHECK(msgsnd(queue, &(struct message){42, "abc"}, 3, 0) == 0);
    return unused;
}

int main(void)
{
    queue = msgget(IPC_PRIVATE, 0600);
    REQUIRE(queue >= 0);
    start_thread(send_soon, NULL);
    struct message message = {-1, "......."};
    long size = msgrcv(queue, &message, sizeof message.text, 0, 0);
    CHECK(msgctl(queue, IPC_RMID, NULL) == 0);
    CHECK(size == 3 && message.type == 42);
    CHECK_BYTES(message.text, "abc....");
}
