/* With MSG_TRUNC, TCP counts bytes and does not write them. */
#include <netinet/in.h>

#include "calls.h"

static void check(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, length) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, (struct sockaddr *)&address, &length) == 0);
    CHECK(connect(client, (struct sockaddr *)&address, length) == 0);
    int server = accept(listener, NULL, NULL);
    CHECK_EQUAL(write(client, "abcde", 5), 5);

    char buffer[] = "....";
    CHECK_EQUAL(recv(server, buffer, 3, MSG_TRUNC), 3);
    CHECK_BYTES(buffer, "....");
    CHECK_EQUAL(recv(server, buffer, 4, 0), 2);
    CHECK_BYTES(buffer, "de..");
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
