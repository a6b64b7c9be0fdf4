/* setuid, which glibc carries to every thread with a signal, returns. */
#include "threading.h"

int main(void)
{
    start_thread(wait_forever, NULL);
    start_thread(spin_forever, NULL);
    CHECK(setuid(getuid()) == 0);
    CHECK(setgid(getgid()) == 0);
}
