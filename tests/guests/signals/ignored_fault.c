/* An ignored SIGSEGV is dropped when sent, and still ends the program when it faults. */
// signal: SIGSEGV
#include "check.h"

int main(void)
{
    signal(SIGSEGV, SIG_IGN);
    raise(SIGSEGV);
    SAY("survived\n");
    int *volatile null = NULL;
    return *null;
}
