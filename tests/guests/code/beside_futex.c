/* A futex works in a writable page that code has run from, as on a stack with a trampoline. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "code.h"

TEMPLATE(identity, "mov %edi, %eax\n"
                   "ret");

/* None is private: the kernel looks up the page of those that other processes could share. */
static long futex(int *word, int command, int value)
{
    struct timespec timeout = {.tv_nsec = 1000};
    return syscall(SYS_futex, word, command, value, &timeout);
}

static int *word_beside_code(void)
{
    char *code = map_pages(1, ALL_ACCESS);
    COPY_TEMPLATE(code, identity);
    CHECK_EQUAL(call(code, 7), 7);
    return (int *)(code + 2048);
}

int main(void)
{
    static int elsewhere;
    CHECK_FAILS(futex(word_beside_code(), FUTEX_WAIT, 0), ETIMEDOUT);
    CHECK_EQUAL(futex(word_beside_code(), FUTEX_WAKE, 1), 0);
    CHECK_EQUAL(syscall(SYS_futex, &elsewhere, FUTEX_CMP_REQUEUE, 1, 1, word_beside_code(), 0), 0);
}
