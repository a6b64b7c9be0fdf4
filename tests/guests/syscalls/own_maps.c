/* /proc/self/maps has the program's mappings with their protections, and no other files. */
#include "calls.h"

static void describe(const char *maps, const void *pointer)
{
    for (const char *line = maps; *line; line = strchr(line, '\n') + 1) {
        unsigned long start, end;
        char protection[5];
        int name;
        CHECK(sscanf(line, "%lx-%lx %4s %*x %*x:%*x %*u%n", &start, &end, protection, &name) == 3);
        name += (int)strspn(line + name, " ");
        if (start <= (unsigned long)pointer && (unsigned long)pointer < end)
            SAY("%s %.*s\n", protection, (int)strcspn(line + name, "\n"), line + name);
    }
}

int main(void)
{
    char *code = map_pages(1, PROT_READ | PROT_WRITE | PROT_EXEC);
    *code = (char)0xc3; /* ret */
    ((void (*)(void))code)();
    const void *pointers[] = {
        main, "text", &code, malloc(1), dprintf, code, map_pages(1, PROT_NONE)};

    char *maps = read_rest(open("/proc/self/maps", O_RDONLY));
    for (size_t i = 0; i < sizeof pointers / sizeof *pointers; i++)
        describe(maps, pointers[i]);
    CHECK(strstr(maps, "[vdso]"));
    CHECK(!strstr(maps, "usample-engine") && !strstr(maps, "Zydis"));
}
