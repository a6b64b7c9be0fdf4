/* executable_find, with the kernel's own execve as the truth. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "bbcount/guest/layout.h"
#include "bbcount/loader/executable.h"

/* A program that prints its arguments, each ending in a null byte. */
struct program {
    Elf64_Ehdr header;
    Elf64_Phdr load, interpreter;
    char interpreter_path[16];
    char code[64];
};

static struct program good_program(void)
{
    return (struct program){
        .header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_type = ET_EXEC,
                   .e_machine = EM_X86_64,
                   .e_entry = 0x400000 + offsetof(struct program, code),
                   .e_phoff = offsetof(struct program, load),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 1},
        .load = {PT_LOAD, PF_R | PF_X, .p_vaddr = 0x400000, .p_filesz = sizeof(struct program),
                 .p_memsz = sizeof(struct program)},
        .interpreter = {PT_INTERP, .p_offset = offsetof(struct program, interpreter_path),
                        .p_filesz = 16},
        .code = "\x58"                 /* pop %rax: argc */
                "\x48\x8b\x34\x24"     /* mov (%rsp), %rsi: argv[0] */
                "\x48\x8b\x54\xc4\x08" /* mov 8(%rsp,%rax,8), %rdx: envp[0] */
                "\x48\x29\xf2"         /* sub %rsi, %rdx */
                "\x6a\x01\x58\x89\xc7" /* push $1; pop %rax; mov %eax, %edi */
                "\x0f\x05"             /* syscall: write */
                "\x6a\x3c\x58\x31\xff" /* push $60; pop %rax; xor %edi, %edi */
                "\x0f\x05",            /* syscall: exit */
    };
}

static void create(const char *path, const void *bytes, size_t size)
{
    unlink(path);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT, 0700);
    assert_int_equal(write(fd, bytes, size), size);
}

static void create_text(const char *path, const char *text)
{
    create(path, text, strlen(text));
}

/* Returns 0 with what the program printed, or the negative error number. */
static int execute(int directory, const char *path, int flags, char output[PATH_MAX])
{
    int ends[2], status;
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        syscall(SYS_execveat, directory, path, (char *[]){"name", NULL}, (char *[]){"A=", NULL},
                flags);
        _exit(errno);
    }
    close(ends[1]);
    assert_true(read(ends[0], output, PATH_MAX) >= 0);
    close(ends[0]);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return -WEXITSTATUS(status);
}

static int agreed_result_at(int directory, const char *path, int flags)
{
    char output[PATH_MAX] = {0};
    int expected = execute(directory, path, flags, output);
    struct executable found;
    assert_int_equal(executable_find(directory, path, flags, &found), expected);
    assert_int_equal(found.fd >= 0, expected == 0);
    assert_null(found.unsupported);
    if (expected == 0 && found.script_words.count > 0) {
        const char *argument = output;
        ARRAY_FOR_EACH(word, &found.script_words) {
            assert_string_equal(*word, argument);
            argument += strlen(argument) + 1;
        }
        assert_string_equal(argument, "");
    }
    executable_release(&found);
    return expected;
}

static int agreed_result(const char *path)
{
    return agreed_result_at(AT_FDCWD, path, 0);
}

static int script_result(const char *text)
{
    create_text("script", text);
    return agreed_result("script");
}

static int program_result(const struct program *program, size_t size)
{
    create("program", program, size);
    return agreed_result("program");
}

static void refuses_what_is_no_executable_file(void **state)
{
    (void)state;
    assert_int_equal(agreed_result("e"), 0);
    assert_int_equal(agreed_result("missing"), -ENOENT);
    assert_int_equal(agreed_result(""), -ENOENT);
    assert_int_equal(agreed_result("e/below"), -ENOTDIR);
    assert_int_equal(agreed_result("."), -EACCES);
    assert_int_equal(mkfifo("pipe", 0700), 0);
    assert_int_equal(agreed_result("pipe"), -EACCES);
    assert_int_equal(script_result(""), -ENOEXEC);
    assert_int_equal(script_result("echo\n"), -ENOEXEC);
    assert_int_equal(chmod("script", 0600), 0);
    assert_int_equal(agreed_result("script"), -EACCES);
    assert_int_equal(symlink("e", "link"), 0);
    assert_int_equal(agreed_result("link"), 0);
    assert_int_equal(agreed_result_at(AT_FDCWD, "link", AT_SYMLINK_NOFOLLOW), -ELOOP);
    assert_int_equal(agreed_result_at(AT_FDCWD, "e", AT_REMOVEDIR), -EINVAL);
}

static void reads_first_lines_as_the_kernel_does(void **state)
{
    (void)state;
    assert_int_equal(script_result("#! \te  two  words \t\nmore"), 0);
    assert_int_equal(script_result("#!e"), 0);
    assert_int_equal(script_result("#!e\r\n"), -ENOENT);
    assert_int_equal(script_result("#!  \n"), -ENOEXEC);

    /* Random lines, half of which go on around the end of what the kernel reads. */
    unsigned seed = 1;
    for (int round = 0; round < 400; round++) {
        char line[300] = "#!";
        size_t size = round % 2 ? 2 : 248 + rand_r(&seed) % 8;
        memset(line + 2, ' ', size - 2);
        if (round % 4 == 0)
            line[2] = 'e';
        for (int count = 1 + rand_r(&seed) % 8; count > 0; count--)
            line[size++] = "eee  \t\nx"[rand_r(&seed) % 9];
        create("script", line, size);
        agreed_result("script");
    }
}

static void follows_five_scripts(void **state)
{
    (void)state;
    create_text("1", "#!e one\n");
    for (int depth = 2; depth <= 6; depth++) {
        AUTO_FREE char *name = format_text("%d", depth);
        AUTO_FREE char *line = format_text("#!%d%s\n", depth - 1, depth % 2 ? " odd" : "");
        create_text(name, line);
        assert_int_equal(agreed_result(name), depth <= 5 ? 0 : -ELOOP);
    }
    assert_int_equal(script_result("#!script\n"), -ELOOP);
}

static void finds_files_by_descriptor(void **state)
{
    (void)state;
    create_text("script", "#!e\n");
    AUTO_CLOSE int folder = open(".", O_PATH);
    AUTO_CLOSE int script = open("script", O_RDONLY);
    AUTO_CLOSE int program = open("e", O_PATH | O_CLOEXEC);
    assert_int_equal(agreed_result_at(program, "", AT_EMPTY_PATH), 0);
    assert_int_equal(agreed_result_at(folder, "script", 0), 0);
    assert_int_equal(agreed_result_at(script, "", AT_EMPTY_PATH), 0);
    assert_int_equal(fcntl(script, F_SETFD, FD_CLOEXEC), 0);
    assert_int_equal(agreed_result_at(script, "", AT_EMPTY_PATH), -ENOENT);
    assert_int_equal(agreed_result_at(999, "e", 0), -EBADF);
}

static void refuses_bad_headers_and_loaders(void **state)
{
    (void)state;
    struct program program = good_program();
    assert_int_equal(program_result(&program, 20), -ENOEXEC);
    assert_int_equal(program_result(&program, sizeof(Elf64_Ehdr) + 8), -ENOEXEC);
    program.header.e_type = ET_REL;
    assert_int_equal(program_result(&program, sizeof(program)), -ENOEXEC);
    program = good_program();
    program.header.e_phnum = 0;
    assert_int_equal(program_result(&program, sizeof(program)), -ENOEXEC);

    program.header.e_phnum = 2;
    strcpy(program.interpreter_path, "loader");
    assert_int_equal(program_result(&program, sizeof(program)), -ENOENT);
    create_text("loader", "short");
    assert_int_equal(agreed_result("program"), -EIO);
    create("loader", &program.load, 100);
    assert_int_equal(agreed_result("program"), -ELIBBAD);
    memset(program.interpreter_path, 'x', sizeof(program.interpreter_path));
    assert_int_equal(program_result(&program, sizeof(program)), -ENOEXEC);
}

static void check_unsupported(const char *reason)
{
    struct executable found;
    assert_int_equal(executable_find(AT_FDCWD, "program", 0, &found), 0);
    assert_string_equal(found.unsupported ?: "supported", reason);
    executable_release(&found);
}

#define CHECK_UNSUPPORTED_WITH(field, value, reason)  \
    do {                                              \
        struct program program = good_program();      \
        program.field = (value);                      \
        create("program", &program, sizeof(program)); \
        check_unsupported(reason);                    \
    } while (0)

static void names_what_the_engine_cannot_run(void **state)
{
    (void)state;
    CHECK_UNSUPPORTED_WITH(header.e_machine, EM_386, "a 32-bit program");
    CHECK_UNSUPPORTED_WITH(header.e_machine, EM_AARCH64, "a program for another processor");
    CHECK_UNSUPPORTED_WITH(load.p_offset, 16 * PAGE_BYTES, "a truncated program");
    CHECK_UNSUPPORTED_WITH(load.p_offset, 1, "a malformed program");
    CHECK_UNSUPPORTED_WITH(load.p_memsz, 1, "a malformed program");
    CHECK_UNSUPPORTED_WITH(load.p_vaddr, -PAGE_BYTES, "a malformed program");
    CHECK_UNSUPPORTED_WITH(load.p_type, PT_NULL, "a malformed program");
    CHECK_UNSUPPORTED_WITH(load.p_memsz, ENGINE_WINDOW_END,
                           "a program whose fixed addresses overlap the engine's");
}

static void accepts_set_uid_that_changes_nothing(void **state)
{
    (void)state;
    struct program program = good_program();
    create("program", &program, sizeof(program));
    assert_int_equal(chown("program", geteuid(), getegid()), 0);
    assert_int_equal(chmod("program", 06755), 0);
    assert_int_equal(agreed_result("program"), 0);
}

static void refuses_a_file_that_is_being_written(void **state)
{
    (void)state;
    /* Only from Linux 6.14 can the kernel be asked, with AT_EXECVE_CHECK. */
    char output[PATH_MAX];
    if (execute(AT_FDCWD, "missing", 0x10000, output) == -EINVAL)
        skip();
    AUTO_CLOSE int writer = open("e", O_WRONLY);
    assert_true(writer >= 0);
    assert_int_equal(agreed_result("e"), -ETXTBSY);
}

/* Beside the test itself, where programs may run. */
static int enter_new_folder(void **state)
{
    *state = format_text("%s.XXXXXX", program_invocation_short_name);
    AUTO_FREE char *folder = realpath(program_invocation_name, NULL);
    *strrchr(folder, '/') = '\0';
    if (chdir(folder) < 0 || !mkdtemp(*state) || chdir(*state) < 0)
        return -1;
    struct program program = good_program();
    create("e", &program, sizeof(program));
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int remove_folder(void **state)
{
    AUTO_FREE char *name = *state;
    return chdir("..") < 0 ? -1 : nftw(name, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_what_is_no_executable_file),
        cmocka_unit_test(reads_first_lines_as_the_kernel_does),
        cmocka_unit_test(follows_five_scripts),
        cmocka_unit_test(finds_files_by_descriptor),
        cmocka_unit_test(refuses_bad_headers_and_loaders),
        cmocka_unit_test(names_what_the_engine_cannot_run),
        cmocka_unit_test(accepts_set_uid_that_changes_nothing),
        cmocka_unit_test(refuses_a_file_that_is_being_written),
    };
    return cmocka_run_group_tests(tests, enter_new_folder, remove_folder);
}
