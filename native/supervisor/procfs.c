#include "supervisor/procfs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "support/memory.h"

bool process_status_read(pid_t pid, struct process_status *out)
{
    AUTO_FREE char *path = format_text("/proc/%d/stat", pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[128] = {0};
    if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
        return false;
    /* The name before it may hold parentheses too. */
    const char *name_end = strrchr(text, ')');
    return name_end && sscanf(name_end, ") %c %d", &out->state, &out->parent) == 2;
}

bool maps_open(pid_t pid, struct maps *out)
{
    AUTO_FREE char *path = format_text("/proc/%d/maps", pid);
    *out = (struct maps){.file = fopen(path, "re")};
    return out->file;
}

bool maps_next_shared(struct maps *maps, struct shared_mapping *out)
{
    while (getline(&maps->line, &maps->capacity, maps->file) > 0) {
        char *fields = strchr(maps->line, ' ');
        if (!fields || strnlen(fields, sizeof("rwxs")) < sizeof("rwxs") || fields[4] != 's')
            continue;
        fields[strcspn(fields, "\n")] = '\0';
        unsigned major, minor;
        int name_at;
        if (sscanf(fields, "%*s %*x %x:%x %lu %n", &major, &minor, &out->inode, &name_at) != 3)
            continue;
        out->device = makedev(major, minor);
        out->writable = fields[2] == 'w';
        out->name = fields + name_at;
        return true;
    }
    return false;
}

void maps_close(struct maps *maps)
{
    if (maps->file)
        fclose(maps->file);
    free(maps->line);
}
