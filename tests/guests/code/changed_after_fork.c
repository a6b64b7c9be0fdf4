/* A forked child rewrites code that ran before the fork, and its parent keeps the old. */
#include "code.h"

int main(void)
{
    char *code = map_pages(1, ALL_ACCESS);
    write_function(code, 1);
    RETURNS(code, 1);
    pid_t child = checked_fork();
    if (child == 0) {
        write_function(code, 2);
        RETURNS(code, 2);
        return 0;
    }
    CHECK_EQUAL(wait_for(child), 0);
    RETURNS(code, 1);
}
