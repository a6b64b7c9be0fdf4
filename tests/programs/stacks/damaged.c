/* Works for a while with its own frame damaged, in several ways. Needs frame pointers. */
#include "work.h"

KEEP static void work(void)
{
    SPIN(100);
}

#define WORK_WITH(slot, value)                                \
    void *volatile *frame = __builtin_frame_address(0);       \
    void *saved_frame = frame[0], *return_address = frame[1]; \
    frame[slot] = (value);                                    \
    work();                                                   \
    frame[0] = saved_frame;                                   \
    frame[1] = return_address

KEEP static void returns_to_junk(void)
{
    WORK_WITH(1, (void *)0x4141414141414141);
}

KEEP static void returns_to_zero(void)
{
    WORK_WITH(1, (void *)0);
}

KEEP static void loses_its_caller(void)
{
    WORK_WITH(0, (void *)16);
}

KEEP static void makes_a_cycle(void *outer_frame)
{
    void *volatile *outer = outer_frame;
    void *saved_frame = outer[0];
    outer[0] = __builtin_frame_address(0);
    work();
    outer[0] = saved_frame;
}

KEEP static void is_in_a_cycle(void)
{
    makes_a_cycle(__builtin_frame_address(0));
}

KEEP static void runs(void)
{
    returns_to_junk();
    returns_to_zero();
    loses_its_caller();
    is_in_a_cycle();
}

int main(void)
{
    runs();
    return 0;
}
