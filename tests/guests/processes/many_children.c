/* Many children are alive at once, and are reaped in whatever order they end. */
#include "check.h"

enum {
    COUNT = 40
};

int main(void)
{
    int gate[2], total = 0;
    CHECK(pipe(gate) == 0);
    for (int number = 0; number < COUNT; number++) {
        if (checked_fork() == 0) {
            char byte;
            close(gate[1]);
            _exit(number + read(gate[0], &byte, 1));
        }
    }
    close(gate[1]);
    for (int status; wait(&status) > 0;)
        total += WEXITSTATUS(status);
    CHECK_EQUAL(errno, ECHILD);
    CHECK_EQUAL(total, COUNT * (COUNT - 1) / 2);
}
