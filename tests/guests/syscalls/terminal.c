/* A pseudo-terminal keeps its settings and its size, and passes a line. */
#include <pty.h>
#include <termios.h>

#include "calls.h"

int main(void)
{
    int master;
    int terminal;
    REQUIRE(openpty(&master, &terminal, NULL, NULL, &(struct winsize){24, 80}) == 0);
    struct termios settings;
    CHECK(tcgetattr(terminal, &settings) == 0);
    settings.c_cc[VERASE] = '#';
    CHECK(tcsetattr(terminal, TCSADRAIN, &settings) == 0);
    struct winsize size;
    CHECK(ioctl(terminal, TIOCGWINSZ, &size) == 0 && size.ws_col == 80);
    CHECK(strncmp(ttyname(terminal), "/dev/pts/", 9) == 0);

    char line[8];
    CHECK_EQUAL(write(master, "ax#b\n", 5), 5);
    CHECK_EQUAL(read(terminal, line, sizeof line), 3);
    CHECK_BYTES(line, "ab\n");
}
