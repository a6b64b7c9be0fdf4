/* The auxiliary vector describes the program, and lies on a stack like the kernel's. */
#include <link.h>
#include <sys/auxv.h>

#include "memory.h"

extern const Elf64_Ehdr __ehdr_start;
extern char _start[];

int main(int argc, char **argv)
{
    CHECK_EQUAL(((uintptr_t)argv - sizeof(long)) % 16, 0);
    CHECK(environ == argv + argc + 1 && environ[0] == strchr(argv[0], 0) + 1);
    CHECK_EQUAL(getauxval(AT_PHDR), (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff);
    CHECK_EQUAL(getauxval(AT_PHNUM), __ehdr_start.e_phnum);
    CHECK_EQUAL(getauxval(AT_ENTRY), _start);
    CHECK_EQUAL(getauxval(AT_BASE), _r_debug.r_ldbase);
    CHECK(getauxval(AT_RANDOM) > (uintptr_t)argv);
    CHECK(sysconf(_SC_MINSIGSTKSZ) >= 1024);
    SAY("%s %s\n", (char *)getauxval(AT_EXECFN), (char *)getauxval(AT_PLATFORM));
    const int same[] = {AT_PAGESZ, AT_CLKTCK, AT_PHENT, AT_FLAGS, AT_UID,
                        AT_EUID,   AT_GID,    AT_EGID,  AT_SECURE};
    for (size_t i = 0; i < sizeof same / sizeof *same; i++)
        SAY("%d: %lu\n", same[i], getauxval(same[i]));
}
