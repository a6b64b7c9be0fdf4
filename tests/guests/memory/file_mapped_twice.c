/* Overlapping shared mappings of one file show each other's stores. */
#include "memory.h"

int main(void)
{
    int fd = file_of_pages("abcd");
    char *first = map(NULL, 2 * PAGE, READ_WRITE, MAP_SHARED, fd, 0);
    char *second = map(NULL, 3 * PAGE, READ_WRITE, MAP_SHARED, fd, PAGE);
    store(first + PAGE, 'x');
    SEE(second, 'x');
    char *whole = map(NULL, 4 * PAGE, PROT_READ, MAP_SHARED, fd, 0);
    store(first, 'w');
    store(second, 'y');
    store(second + 2 * PAGE, 'z');
    SEE(first + PAGE, 'y');
    SEE(whole, 'w');
    SEE(whole + PAGE, 'y');
    SEE(whole + 2 * PAGE, 'c');
    SEE(whole + 3 * PAGE, 'z');
}
