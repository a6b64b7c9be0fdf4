/* A fault ends the program if its signal is blocked, handler or not. */
// signal: SIGILL
#include "signalling.h"

int main(void)
{
    handle_signal(SIGILL, count_signal, 0);
    mask_signal(SIG_BLOCK, SIGILL);
    __builtin_trap();
}
