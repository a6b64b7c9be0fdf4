/* Instructions whose results differ between vendors give this CPU's. */
// flags: -lm
#include <math.h>
#include <xmmintrin.h>

#include "check.h"

int main(void)
{
    for (volatile float value = 0.3f; value < 1000; value *= 3.7f) {
        long double sine = value;
        __asm__("fsin" : "+t"(sine));
        __m128 vector = _mm_set1_ps(value);
        printf("%a %a %La %La\n", _mm_rcp_ps(vector)[0], _mm_rsqrt_ps(vector)[0], sine,
               logl(value));
    }
}
