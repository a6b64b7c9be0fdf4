/* What a child writes to shared memory cannot be followed in its parent. */
// warning: inherited over fork
// replay: may diverge
#include "memory.h"

int main(void)
{
    char *page = map(NULL, PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = checked_fork();
    if (child == 0) {
        store(page, 1);
        return 0;
    }
    CHECK_EQUAL(wait_for(child), 0);
    SEE(page, 1);
}
