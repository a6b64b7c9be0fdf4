/* Ctrl-C at a terminal signals the program in its foreground. */
#include <pty.h>

#include "signalling.h"

int main(void)
{
    int terminal;
    char byte;
    pid_t child = forkpty(&terminal, NULL, NULL, NULL);
    REQUIRE(child >= 0);
    if (child == 0) {
        handle_signal(SIGINT, count_signal, SA_RESETHAND);
        SAY("1");
        while (!signals_seen)
            continue;
        SAY("2");
        _exit(read(0, &byte, 1));
    }
    for (char stage = '1'; stage <= '2'; stage++) {
        do
            CHECK_EQUAL(read(terminal, &byte, 1), 1);
        while (byte != stage);
        CHECK_EQUAL(write(terminal, "\3", 1), 1);
    }
    CHECK_EQUAL(wait_for(child), -SIGINT);
}
