/* Loads, runs and unloads each library in turn, and prints where its function was. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int index = 1; index < argc; index++) {
        void *library = dlopen(argv[index], RTLD_NOW);
        void (*run)(void) = (void (*)(void))dlsym(library, "run");
        printf("%p\n", (void *)run);
        run();
        dlclose(library);
    }
    return 0;
}
