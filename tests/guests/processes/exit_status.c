/* Output goes to both streams, and the exit status is the program's own. */
// status: 3
#include "check.h"

int main(void)
{
    puts("out");
    fputs("error\n", stderr);
    return 3;
}
