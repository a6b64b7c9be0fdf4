/* remap_file_pages makes a page show another part of its file. */
#include "memory.h"

int main(void)
{
    char *pages = map(NULL, 2 * PAGE, READ_WRITE, MAP_SHARED, file_of_pages("abc"), 0);
    REQUIRE(remap_file_pages(pages, PAGE, 0, 2, 0) == 0);
    SEE(pages, 'c');
    CHECK(remap_file_pages(pages, PAGE, 0, 1, 0) == 0);
    store(pages + PAGE, 'x');
    SEE(pages, 'x');
}
