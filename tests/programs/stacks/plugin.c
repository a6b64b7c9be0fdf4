/* A library for reloads.c. NAME is the function that does the work. */
#include "work.h"

KEEP static void NAME(void)
{
    SPIN(100000);
}

KEEP void run(void)
{
    NAME();
}
