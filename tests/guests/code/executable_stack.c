/* A program that asks for an executable stack runs code on it, beside its own frames. */
// flags: -z execstack
#include "code.h"

int main(void)
{
    char code[FUNCTION_BYTES];
    for (int round = 0; round < 50; round++) {
        write_function(code, round);
        RETURNS(code, round);
    }
}
