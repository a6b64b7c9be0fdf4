/* A process exits while a child of another thread still shares its memory. */
#include "threading.h"

static volatile bool has_child;

static void *start_child(void *unused)
{
    if (vfork() == 0) {
        has_child = true;
        sleep_ms(20);
        execl("/bin/echo", "echo", "outlived", NULL);
        _exit(1);
    }
    return NULL;
}

int main(void)
{
    start_thread(start_child, NULL);
    while (!has_child)
        sleep_ms(1);
}
