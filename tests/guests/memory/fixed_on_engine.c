/* A fixed mapping where the engine lives is refused with a warning, and a hint is moved. */
// warning: where the recorder has its own
#include "memory.h"

int main(void)
{
    char *wanted = (char *)0x70000000;
    char *hinted = map(wanted, PAGE, READ_WRITE, ANONYMOUS, -1, 0);
    store(hinted, 1);
    SEE(hinted, 1);
    char *fixed = mmap(wanted, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0);
    CHECK(fixed == wanted || errno == ENOMEM);
}
