"""`usample record --portable` offers the program x86-64-v3 at most."""

import harness

V3 = "cmov sse2 sse3 ssse3 sse4.1 sse4.2 popcnt avx avx2 bmi bmi2 f16c fma lzcnt movbe".split()
BEYOND_V3 = """
    adx aes amx-tile avx512bw avx512f avx512vl avxvnni clwb fma4 gfni pclmul pku rdpid rdrnd
    rdseed rtm sha sse4a vaes vpclmulqdq xop xsavec
""".split()
X87_SSE_AND_AVX = 7

SOURCE = """
#include <stdio.h>
#define REPORT(feature) if (__builtin_cpu_supports(feature)) puts(feature);
int main(void)
{
    unsigned state;
    __asm__("xgetbv" : "=a"(state) : "c"(0) : "rdx");
    printf("%u\\n", state);
""" + "".join(f'REPORT("{feature}")\n' for feature in V3 + BEYOND_V3) + "}"


def test_features_beyond_v3_are_hidden(tmp_path):
    program = harness.build_text("features.c", SOURCE)
    native_state, *native = harness.run([program]).stdout.split()
    recording = tmp_path / "portable.urec"
    output = harness.record(recording, program, flags=["--portable"]).stdout
    state, *offered = output.split()
    assert offered == [feature for feature in native if feature in V3]
    assert int(state) == int(native_state) & X87_SSE_AND_AVX
    assert harness.replay(recording).stdout == output


def test_descendants_are_portable_too(tmp_path):
    program = harness.build_text("features.c", SOURCE)
    command = ["sh", "-c", f"{program}; exec {program}"]
    offered = harness.record(tmp_path / "tree.urec", *command, flags=["--portable"]).stdout.split()
    assert offered.count("sse2") == 2
    assert not set(offered) & set(BEYOND_V3)
