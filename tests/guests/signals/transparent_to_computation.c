/* Signals at any point leave a computation's registers, flags and red zone alone. */
// flags: -lm
#include <math.h>

#include "signalling.h"

static volatile double noise = 2;

static void clobber(int number, siginfo_t *info, void *context)
{
    signals_seen++;
    noise = sqrt(noise + 3) + (double)sqrtl(noise);
}

__attribute__((noipa)) static uint64_t leaf(uint64_t value)
{
    volatile uint64_t red_zone[12];
    for (int index = 0; index < 12; index++)
        red_zone[index] = value + index;
    __asm__("add %1, %0; jmp 1f; 1: adc $0, %0" : "+r"(value) : "r"(value * 77));
    return value * 3 + red_zone[value % 12];
}

__attribute__((noipa)) static uint64_t compute(void)
{
    uint64_t (*volatile step)(uint64_t) = leaf;
    uint64_t value = 1;
    double sum = 0;
    for (int round = 0; round < 20000; round++) {
        value = step(value);
        sum += value % 1000 * 0.5;
    }
    return value + sum;
}

int main(void)
{
    uint64_t expected = compute();
    handle_signal(SIGALRM, clobber, 0);
    alarm_in_us(150, 150);
    while (signals_seen < 300)
        CHECK_EQUAL(compute(), expected);
}
