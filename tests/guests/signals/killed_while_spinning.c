/* A signal with no handler ends a loop that makes no calls. */
// signal: SIGALRM
#include "threading.h"

int main(void)
{
    SAY("spinning\n");
    alarm_in_us(5000, 0);
    spin_forever(NULL);
}
