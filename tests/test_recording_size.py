"""A recording holds a run's inputs, not a trace of its blocks."""

import harness

SOURCE = """
#include <stdlib.h>
int main(int argc, char **argv)
{
    volatile unsigned value = 1;
    for (long left = atol(argv[1]); left > 0; left--)
        if (value & 64)
            value = value * 69069 + 1;
        else
            value += 12345;
}
"""


def test_computation_adds_almost_nothing(recorded):
    program = harness.build_text("compute.c", SOURCE)
    short, long = recorded(program, 1), recorded(program, 50_000_000)
    assert harness.blocks(long) > 50_000_000 > 500 * harness.blocks(short)
    assert long.stat().st_size - short.stat().st_size < 8192
    harness.replay(long)
