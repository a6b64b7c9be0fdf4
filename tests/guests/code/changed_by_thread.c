/* A thread spins in a loop until another thread rewrites it. */
#include <pthread.h>

#include "code.h"

TEMPLATE(spin, "movb $1, (%rdi)\n"
               "1: mov $0, %eax\n"
               "test %eax, %eax\n"
               "jz 1b\n"
               "ret");
enum {
    OPERAND = 4
};
static volatile char spinning;

static void *release(void *code)
{
    while (!spinning)
        sleep_ms(1);
    write_code((char *)code + OPERAND, "\7", 1);
    return NULL;
}

int main(void)
{
    char *code = map_pages(1, ALL_ACCESS);
    COPY_TEMPLATE(code, spin);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, release, code) == 0);
    CHECK_EQUAL(call(code, (long)&spinning), 7);
    CHECK(pthread_join(thread, NULL) == 0);
}
