/* exec passes any arguments and environment exactly, however large or odd. */
#include "check.h"

enum {
    LONG_ARGUMENT = 100000
};

int main(int argc, char **argv)
{
    if (argc > 1) {
        for (char **word = argv; *word; word++)
            printf("argument %.20s %zu\n", *word, strlen(*word));
        for (char **word = environ; *word; word++)
            printf("variable %s\n", *word);
        return 0;
    }
    static char text[LONG_ARGUMENT];
    memset(text, 'x', sizeof text - 1);
    char *arguments[] = {"another name", "", "-o", "\xff\n", text, text, NULL};
    char *environment[] = {"A=1", "A=2", "no equals sign", "", "LD_BIND_NOW=1", NULL};
    return execve(argv[0], arguments, environment);
}
