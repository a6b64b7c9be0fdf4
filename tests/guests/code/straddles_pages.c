/* An instruction across two pages changes in either of them. */
#include "code.h"

int main(void)
{
    char *second_page = map_pages(2, ALL_ACCESS) + PAGE, *code = second_page - 3;
    write_function(code, 0);
    RETURNS(code, 0);
    write_code(second_page, "\1", 1);
    RETURNS(code, 0x10000);
    write_code(second_page - 1, "\2", 1);
    RETURNS(code, 0x10200);
}
