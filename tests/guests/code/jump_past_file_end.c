/* A call to a page past the end of its file raises SIGBUS. */
#include "code.h"

int main(void)
{
    char *code = mmap(NULL, PAGE, READ_EXECUTE, MAP_PRIVATE, memfd_create("empty", 0), 0);
    REQUIRE(code != MAP_FAILED);
    struct fault fault = fault_of_call(code);
    CHECK(fault.signal == SIGBUS && fault.pc == code);
}
