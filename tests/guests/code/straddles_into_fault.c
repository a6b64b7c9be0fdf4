/* An instruction that runs into a page that is not executable faults as a whole, there. */
#include "code.h"

int main(void)
{
    char *second_page = map_pages(2, ALL_ACCESS) + PAGE, *code = second_page - 3;
    write_code(code - 1, "\x90", 1); /* nop */
    write_function(code, 7);
    RETURNS(code - 1, 7);
    CHECK(mprotect(second_page, PAGE, READ_WRITE) == 0);
    struct fault fault = fault_of_call(code - 1);
    CHECK(fault.code == SEGV_ACCERR && fault.pc == code && fault.address == second_page);
    CHECK(mprotect(second_page, PAGE, READ_EXECUTE) == 0);
    RETURNS(code - 1, 7);
}
