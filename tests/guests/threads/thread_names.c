/* Threads are named by themselves and by others, and /proc lists just the program's. */
#include <dirent.h>

#include "threading.h"

int main(void)
{
    pthread_t thread = start_thread(wait_forever, NULL);
    sleep_ms(5); /* So that it never runs under its new name. */
    CHECK_EQUAL(pthread_setname_np(thread, "other"), 0);
    CHECK_EQUAL(pthread_setname_np(pthread_self(), "first"), 0);
    char name[16];
    CHECK_EQUAL(pthread_getname_np(thread, name, sizeof name), 0);
    puts(name);
    CHECK_EQUAL(pthread_getname_np(pthread_self(), name, sizeof name), 0);
    puts(name);

    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *entry; (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    CHECK_EQUAL(count, 2);
}
