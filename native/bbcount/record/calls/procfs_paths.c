#include "bbcount/record/calls/procfs_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "bbcount/record/core/descriptors.h"
#include "support/descriptor_path.h"
#include "support/memory.h"

#define PROC_ROOT_INODE 1
#define HEX_DIGITS "0123456789abcdef"

enum directory_kind {
    DIRECTORY_OTHER,
    DIRECTORY_OWN, /* Of this process or one of its threads. */
    DIRECTORY_FOREIGN,
    DIRECTORY_DESCRIPTORS,
    DIRECTORY_MAPPED_FILES,
    DIRECTORY_DEVICES,
};

/* The word's value, or -1 if it is not all digits. */
static int number_in(const char *word)
{
    size_t digits = strspn(word, "0123456789");
    return digits > 0 && digits <= 9 && !word[digits] ? (int)strtol(word, NULL, 10) : -1;
}

/* The way up from a directory to the root of its /proc, which may be mounted anywhere or nowhere,
 * and belong to any PID namespace. NULL if there is none. */
static const char *way_to_root(int directory)
{
    static const char *const ways[] = {"..", "../..", "../../..", "../../../.."};
    struct stat own, above;
    if (fstat(directory, &own) < 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        if (fstatat(directory, ways[i], &above, 0) < 0 || above.st_dev != own.st_dev)
            break;
        if (above.st_ino == PROC_ROOT_INODE)
            return ways[i];
    }
    return NULL;
}

static bool is_own_thread(int directory, const char *root, const char *word)
{
    AUTO_FREE char *path = format_text("%s/self/task/%d", root, number_in(word));
    struct stat status;
    return fstatat(directory, path, &status, 0) == 0;
}

int procfs_thread_of(int fd)
{
    AUTO_FREE char *path = descriptor_path(fd);
    if (!path || path[0] != '/')
        return -1;
    *strrchr(path, '/') = '\0';
    const char *directory = strrchr(path, '/');
    return directory ? number_in(directory + 1) : -1;
}

static enum directory_kind kind_in_procfs(int directory)
{
    const char *root = way_to_root(directory);
    if (!root)
        return DIRECTORY_OTHER;
    AUTO_FREE char *link = format_text("%s/thread-self/fd/%d", root, directory);
    char path[PATH_MAX] = "";
    if (readlinkat(directory, link, path, sizeof(path) - 1) <= 0 || path[0] != '/')
        return DIRECTORY_FOREIGN;
    char *last = strrchr(path, '/');
    bool lists_files = strcmp(last, "/map_files") == 0;
    if (last > path && (lists_files || strcmp(last, "/fd") == 0 || strcmp(last, "/fdinfo") == 0)) {
        *last = '\0';
        bool is_own = is_own_thread(directory, root, strrchr(path, '/') + 1);
        return !is_own       ? DIRECTORY_OTHER
               : lists_files ? DIRECTORY_MAPPED_FILES
                             : DIRECTORY_DESCRIPTORS;
    }
    return is_own_thread(directory, root, last + 1) ? DIRECTORY_OWN : DIRECTORY_FOREIGN;
}

static enum directory_kind kind_of(int directory)
{
    struct statfs system;
    if (fstatfs(directory, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
        return kind_in_procfs(directory);
    AUTO_FREE char *path = descriptor_path(directory);
    return path && strcmp(path, "/dev") == 0 ? DIRECTORY_DEVICES : DIRECTORY_OTHER;
}

/* Of the directory that holds `name`, which is the end of `path`. */
static enum directory_kind kind_of_parent(int directory, const char *path, const char *name)
{
    AUTO_FREE char *parent_path = format_text("%.*s.", (int)(name - path), path);
    AUTO_CLOSE int parent = openat(directory, parent_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    /* With every descriptor in use, the usual spelling is still known. */
    if (parent < 0 && errno == EMFILE && strcmp(parent_path, "/proc/self/.") == 0)
        return DIRECTORY_OWN;
    return parent < 0 ? DIRECTORY_OTHER : kind_of(parent);
}

bool procfs_lists_descriptors(int directory)
{
    return kind_of(directory) == DIRECTORY_DESCRIPTORS;
}

static bool is_own_perf_map(const char *name)
{
    if (strncmp(name, "perf-", strlen("perf-")) != 0)
        return false;
    AUTO_FREE char *own = format_text("perf-%d.map", getpid());
    return strcmp(name, own) == 0;
}

/* START-END, of whole pages. */
static bool is_range(const char *name)
{
    const char *dash = name + strspn(name, HEX_DIGITS);
    return dash - name > 3 && strncmp(dash - 3, "000-", 4) == 0 &&
           !dash[1 + strspn(dash + 1, HEX_DIGITS)];
}

static const struct {
    const char *name;
    enum procfs_entry entry;
} own_entries[] = {
    {"exe", ENTRY_EXECUTABLE}, {"maps", ENTRY_MAPS},   {"smaps", ENTRY_SMAPS},
    {"auxv", ENTRY_AUXV},      {"mem", ENTRY_MEMORY},  {"comm", ENTRY_THREAD_NAME},
    {"status", ENTRY_STATUS},  {"statm", ENTRY_STATM}, {"stat", ENTRY_STAT},
    {"limits", ENTRY_LIMITS},
};

/* What follows `start` in the name, or NULL. Light code cannot call the C library. */
static const char *after(const char *start, const char *name)
{
    for (; *start; start++, name++)
        if (*start != *name)
            return NULL;
    return name;
}

static bool is_word(const char *word, const char *name)
{
    const char *rest = after(word, name);
    return rest && !*rest;
}

static bool may_be_number_or_range(const char *name)
{
    const char *at = name;
    while ((*at >= '0' && *at <= '9') || (*at >= 'a' && *at <= 'f') || *at == '-')
        at++;
    return at > name && !*at;
}

bool procfs_may_name_entry(const char *path, size_t length)
{
    const char *name = path + length;
    while (name > path && name[-1] != '/')
        name--;
    for (size_t i = 0; i < COUNT_OF(own_entries); i++)
        if (is_word(own_entries[i].name, name))
            return true;
    return is_word("stdout", name) || is_word("stderr", name) || after("perf-", name) ||
           may_be_number_or_range(name);
}

enum procfs_entry procfs_entry_at(int directory, const char *path, unsigned *stream)
{
    *stream = 0;
    if (!procfs_may_name_entry(path, strlen(path)))
        return ENTRY_OTHER;
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;

    for (size_t i = 0; i < COUNT_OF(own_entries); i++) {
        if (strcmp(name, own_entries[i].name) != 0)
            continue;
        enum directory_kind parent = kind_of_parent(directory, path, name);
        if (parent == DIRECTORY_FOREIGN && own_entries[i].entry == ENTRY_MEMORY)
            return ENTRY_FOREIGN_MEMORY;
        return parent == DIRECTORY_OWN ? own_entries[i].entry : ENTRY_OTHER;
    }

    if (is_own_perf_map(name))
        return ENTRY_PERF_MAP;
    if (is_range(name) && kind_of_parent(directory, path, name) == DIRECTORY_MAPPED_FILES)
        return ENTRY_MAPPED_FILE;

    int fd = number_in(name);
    enum directory_kind expected = DIRECTORY_DESCRIPTORS;
    if (strcmp(name, "stdout") == 0 || strcmp(name, "stderr") == 0) {
        fd = strcmp(name, "stdout") == 0 ? STDOUT_FILENO : STDERR_FILENO;
        expected = DIRECTORY_DEVICES;
    }
    *stream = descriptors_stream(fd);
    if (!*stream && !descriptors_is_hidden(fd))
        return ENTRY_OTHER;
    if (kind_of_parent(directory, path, name) != expected)
        return ENTRY_OTHER;
    return *stream ? ENTRY_STREAM : ENTRY_SOCKET;
}
