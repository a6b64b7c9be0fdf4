/* /proc/self/smaps gives a mapping's size and how much of it is in memory. */
#include "calls.h"

int main(void)
{
    char *pages = map_pages(7, PROT_NONE) + PAGE;
    CHECK(mprotect(pages, 5 * PAGE, PROT_READ | PROT_WRITE) == 0);
    memset(pages, 1, 3 * PAGE);

    char *smaps = read_rest(open("/proc/self/smaps", O_RDONLY));
    CHECK(!strstr(smaps, "usample-engine"));
    char head[64];
    snprintf(head, sizeof head, "%08lx-%08lx rw-p", (long)pages, (long)pages + 5 * PAGE);
    char *entry = strstr(smaps, head);
    CHECK(entry);
    SAY("%.28s", strstr(entry, "Size:"));
    SAY("%.28s", strstr(entry, "Rss:"));
}
