/* /proc/self/auxv is the vector that the program started with. */
#include <elf.h>
#include <sys/auxv.h>

#include "calls.h"

int main(void)
{
    Elf64_auxv_t entries[64] = {0};
    CHECK(read(open("/proc/self/auxv", O_RDONLY), entries, sizeof entries) > 0);
    int checked = 0;
    for (Elf64_auxv_t *entry = entries; entry->a_type != AT_NULL; entry++) {
        /* The C library gives its own value for this one. */
        if (entry->a_type != AT_HWCAP)
            CHECK_EQUAL(entry->a_un.a_val, getauxval(entry->a_type));
        checked += entry->a_type == AT_ENTRY || entry->a_type == AT_PHDR;
    }
    CHECK_EQUAL(checked, 2);
}
