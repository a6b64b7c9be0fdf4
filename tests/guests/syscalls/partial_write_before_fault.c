/* What the kernel wrote before it met a bad page stays, whether the call then fails or not. */
// output: varies
#include "calls.h"

static void check(void)
{
    char *pages = map_pages(2, PROT_READ | PROT_WRITE);
    CHECK(mprotect(pages + PAGE, PAGE, PROT_READ) == 0);
    char *tail = pages + PAGE - 16;
    const char *text = "abcdefghijklmnopqrstuvwxyz";

    CHECK_EQUAL(read(file_holding("file", text), tail, 26), 16);
    CHECK_BYTES(tail, "abcdefghijklmnop\0");
    memset(tail, '.', 16);
    CHECK_FAILS(read(pipe_holding(text), tail, 26), EFAULT);
    CHECK_BYTES(tail, "abcdefgh");
    CHECK_FAILS(syscall(SYS_uname, tail), EFAULT);
    SAY("%.16s\n", tail);
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
