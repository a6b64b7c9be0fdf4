/* A script's interpreter gets its one argument, then the script's path and arguments. */
#include "check.h"

int main(int argc, char **argv)
{
    int file = open("script", O_WRONLY | O_CREAT, 0755);
    dprintf(file, "#! /bin/echo one  argument \nignored\n");
    close(file);
    return execl("./script", "dropped", "last", NULL);
}
