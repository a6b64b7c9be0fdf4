/* A system call leaves the vector registers alone, whichever components are in use. */
#include <fcntl.h>
#include <sys/syscall.h>

#include "check.h"

#define EACH(instruction) ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" instruction "\n.endr\n"
/* Rounds towards zero and flushes to zero, with one exception's flag set. */
#define UNUSUAL_MXCSR 0xff81
#define ROW_BYTES 32

static uint8_t before[16][ROW_BYTES], after[16][ROW_BYTES];
static char buffer[4096];
static uint32_t mxcsr;
static int zeros;

/* The recorder copies what is read, with vector instructions of its own. */
#define AROUND_READ(load, store)                                                              \
    do {                                                                                      \
        long result = SYS_read;                                                               \
        mxcsr = UNUSUAL_MXCSR;                                                                \
        memset(after, 0, sizeof after);                                                       \
        __asm__ volatile(                                                                     \
            load "ldmxcsr %1; syscall; stmxcsr %1\n" store                                    \
            : "+a"(result), "+m"(mxcsr)                                                       \
            : [in] "r"(before), [out] "r"(after), "D"(zeros), "S"(buffer), "d"(sizeof buffer) \
            : "rcx", "r11", "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", \
              "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");  \
        CHECK_EQUAL(result, sizeof buffer);                                                   \
        CHECK_EQUAL(mxcsr, UNUSUAL_MXCSR);                                                    \
    } while (0)

static void check_rows(int kept_bytes)
{
    for (int row = 0; row < 16; row++)
        for (int i = 0; i < ROW_BYTES; i++)
            CHECK_EQUAL(after[row][i], i < kept_bytes ? before[row][i] : 0);
}

static void check_each_width(void)
{
    AROUND_READ(EACH("movups 32*\\n(%[in]), %%xmm\\n"), EACH("movups %%xmm\\n, 32*\\n(%[out])"));
    check_rows(16);
    if (!__builtin_cpu_supports("avx"))
        return;
    AROUND_READ(EACH("vmovups 32*\\n(%[in]), %%ymm\\n"), EACH("vmovups %%ymm\\n, 32*\\n(%[out])"));
    check_rows(32);
    AROUND_READ("vzeroupper\n" EACH("movups 32*\\n(%[in]), %%xmm\\n"),
                EACH("vmovups %%ymm\\n, 32*\\n(%[out])"));
    check_rows(16);
}

int main(void)
{
    zeros = open("/dev/zero", O_RDONLY);
    for (size_t i = 0; i < sizeof before; i++)
        before[i / ROW_BYTES][i % ROW_BYTES] = i % 251 + 1;
    check_each_width();
    AROUND_READ("fldt (%[in])\n", "fstpt (%[out])");
    CHECK(memcmp(before, after, 10) == 0);
    check_each_width();
}
