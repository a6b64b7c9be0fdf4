/* Opens, runs and closes each library that it is given. */
#include <dlfcn.h>
#include <stddef.h>

int results;

static void between_plugins(void)
{
    results++;
}

int main(int count, char **words)
{
    for (int index = 1; index < count; index++) {
        void *library = dlopen(words[index], RTLD_NOW);
        if (!library)
            return 1;
        int (*run)(void) = (int (*)(void))dlsym(library, "plugin_run");
        results += run();
        dlclose(library);
        between_plugins();
    }
    return 0;
}
