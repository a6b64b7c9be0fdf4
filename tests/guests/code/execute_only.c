/* Code runs from a page that is only executable. */
#include "code.h"

int main(void)
{
    char *code = map_pages(1, READ_WRITE);
    write_function(code, 5);
    CHECK(mprotect(code, PAGE, PROT_EXEC) == 0);
    RETURNS(code, 5);
}
