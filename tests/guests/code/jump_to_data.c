/* Neither the stack nor the heap is executable. */
// flags: -z noexecstack
#include "code.h"

int main(void)
{
    char on_stack[FUNCTION_BYTES], *on_heap = malloc(FUNCTION_BYTES);
    write_function(on_stack, 1);
    write_function(on_heap, 2);
    struct fault fault = fault_of_call(on_stack);
    CHECK(fault.code == SEGV_ACCERR && fault.pc == on_stack && fault.address == on_stack);
    CHECK(fault_of_call(on_heap).pc == on_heap);
}
