/* Once the first thread has ended, /proc/self/fd is empty. A file that is mapped then still has its
 * name, and a program can still be executed by its descriptor. */
#include <dlfcn.h>
#include <fcntl.h>

#include "threading.h"

static int is_mapped(const char *name)
{
    FILE *maps = fopen("/proc/thread-self/maps", "r");
    CHECK(maps);
    char line[4096];
    int count = 0;
    while (fgets(line, sizeof(line), maps))
        count += strstr(line, name) != NULL;
    fclose(maps);
    return count > 0;
}

static void *outlive(void *first)
{
    join_thread((pthread_t)first);
    /* The join returns a moment before the thread gives up its descriptors. */
    for (int i = 0; i < 1000 && access("/proc/self/fd/1", F_OK) == 0; i++)
        sleep_ms(1);
    CHECK(dlopen("libm.so.6", RTLD_NOW));
    CHECK(is_mapped("/libm"));
    fexecve(open("/bin/true", O_PATH), (char *[]){"true", NULL}, environ);
    CHECK(!"fexecve returned");
    return NULL;
}

int main(void)
{
    start_thread(outlive, (void *)pthread_self());
    pthread_exit(NULL);
}
