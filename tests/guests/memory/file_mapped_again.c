/* Stores to a shared mapping reach the file, and a later mapping of it. */
#include "memory.h"

int main(void)
{
    int fd = file_of_pages("a");
    for (char letter = 'a'; letter < 'e'; letter++) {
        char *page = map(NULL, PAGE, READ_WRITE, MAP_SHARED_VALIDATE, fd, 0);
        SEE(page, letter);
        store(page, letter + 1);
        CHECK(munmap(page, PAGE) == 0);
    }
    char last;
    CHECK_EQUAL(pread(fd, &last, 1, 0), 1);
    SEE(&last, 'e');
}
