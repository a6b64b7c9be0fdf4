/* Runs generated code that calls back into C, and names some of it in perf-PID.map. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

typedef void (*generated)(void (*callback)(void));

static const char with_frame_pointer[] = "\x55"         /* push %rbp */
                                         "\x48\x89\xe5" /* mov %rsp, %rbp */
                                         "\xff\xd7"     /* call *%rdi */
                                         "\x5d"         /* pop %rbp */
                                         "\xc3";        /* ret */

static const char without_frame_pointer[] = "\x48\x83\xec\x18" /* sub $24, %rsp */
                                            "\xff\xd7"         /* call *%rdi */
                                            "\x48\x83\xc4\x18" /* add $24, %rsp */
                                            "\xc3";            /* ret */

/* Nothing in its code tells how large its frame is, and rbp is its caller's. */
static const char inscrutable[] = "\xb8\x18\x00\x00\x00" /* mov $24, %eax */
                                  "\x48\x29\xc4"         /* sub %rax, %rsp */
                                  "\xff\xd7"             /* call *%rdi */
                                  "\xb8\x18\x00\x00\x00" /* mov $24, %eax */
                                  "\x48\x01\xc4"         /* add %rax, %rsp */
                                  "\xc3";                /* ret */

KEEP static void callback(void)
{
    SPIN(100);
}

KEEP static void run(const char *code, size_t size, FILE *map, const char *name)
{
    int protection = PROT_READ | PROT_WRITE | PROT_EXEC;
    char *memory = mmap(NULL, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(memory, code, size);
    if (name)
        fprintf(map, "%lx %zx %s\n", (unsigned long)memory, size, name);
    ((generated)memory)(callback);
}

int main(void)
{
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    puts(path);
    FILE *map = fopen(path, "w");
    run(with_frame_pointer, sizeof(with_frame_pointer), map, "JS:*framed app.js:3");
    run(without_frame_pointer, sizeof(without_frame_pointer), map, "Ljava/List;::add 2");
    run(with_frame_pointer, sizeof(with_frame_pointer), map, NULL);
    run(inscrutable, sizeof(inscrutable), map, "inscrutable");
    return fclose(map);
}
