/* Makes the system call whose number and arguments it is given, and prints the result or the name
 * of the error. The argument `buffer` stands for a page of zeros. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **words)
{
    static long buffer[512];
    long values[7] = {0};
    for (int i = 1; i < count && i <= 7; i++)
        values[i - 1] = strcmp(words[i], "buffer") == 0 ? (long)buffer : strtol(words[i], NULL, 0);
    long result =
        syscall(values[0], values[1], values[2], values[3], values[4], values[5], values[6]);
    if (result == -1)
        printf("%s\n", strerrorname_np(errno));
    else
        printf("%ld\n", result);
    return 0;
}
