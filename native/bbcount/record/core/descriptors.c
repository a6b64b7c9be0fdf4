#include "bbcount/record/core/descriptors.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/select.h>

#include "bbcount/record/core/journal.h"
#include "support/array.h"

struct descriptors {
    unsigned references;
    int socket;
    ARRAY(struct descriptor) open; /* By number. */
};

static struct {
    struct descriptors *table;
    struct descriptors **owner; /* Where the running thread keeps it. */
    int adopted_socket;
} selected = {.adopted_socket = -1};

static struct descriptor *entry_of(struct descriptors *table, int fd)
{
    while (table->open.count <= (size_t)fd)
        ARRAY_PUSH(&table->open, (struct descriptor){0});
    return &table->open.items[fd];
}

static struct descriptor copy_of(const struct descriptor *descriptor)
{
    if (descriptor->served)
        descriptor->served->references++;
    if (descriptor->ring)
        descriptor->ring->count++;
    return *descriptor;
}

static void clear(struct descriptor *descriptor)
{
    if (descriptor->served && --descriptor->served->references == 0) {
        free(descriptor->served->content);
        free(descriptor->served);
    }
    if (descriptor->ring)
        descriptor->ring->count--;
    *descriptor = (struct descriptor){0};
}

static struct descriptors *new_table(int socket)
{
    struct descriptors *table = allocate(sizeof *table);
    table->references = 1;
    table->socket = socket;
    return table;
}

struct descriptors *descriptors_create(const char *description)
{
    struct descriptors *table = new_table(selected.adopted_socket);
    for (char *next = (char *)description; *next; next += *next == ',') {
        int fd = (int)strtol(next, &next, 10);
        ASSERT(*next == '=');
        uint8_t stream = strtol(next + 1, &next, 10);
        if (fcntl(fd, F_GETFD) >= 0)
            entry_of(table, fd)->stream = stream;
    }
    return table;
}

struct descriptors *descriptors_copy(const struct descriptors *table)
{
    struct descriptors *copy = new_table(table->socket);
    ARRAY_FOR_EACH(descriptor, &table->open)
        ARRAY_PUSH(&copy->open, copy_of(descriptor));
    return copy;
}

struct descriptors *descriptors_share(struct descriptors *table)
{
    table->references++;
    return table;
}

void descriptors_release(struct descriptors *table)
{
    if (--table->references)
        return;
    if (selected.table == table)
        selected.table = NULL;
    ARRAY_FOR_EACH(descriptor, &table->open)
        clear(descriptor);
    ARRAY_FREE(&table->open);
    free(table);
}

void descriptors_select(struct descriptors **table)
{
    selected.owner = table;
    selected.table = *table;
    journal_feed()->socket = selected.table->socket;
}

char *descriptors_describe(void)
{
    char *text = format_text("%s", "");
    for (int fd = 0; (size_t)fd < selected.table->open.count; fd++) {
        unsigned stream = descriptors_stream(fd);
        if (!stream || fcntl(fd, F_GETFD) != 0)
            continue;
        AUTO_FREE char *earlier = text;
        text = format_text("%s%s%d=%u", earlier, *earlier ? "," : "", fd, stream);
    }
    return text;
}

/* A copy of the socket at a number that the guest cannot be given, or -1. */
static int copy_above_limit(int socket, const struct rlimit *limit)
{
    struct rlimit raised = {limit->rlim_max, limit->rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) < 0)
        return -1;
    int copy = fcntl(socket, F_DUPFD_CLOEXEC, (int)limit->rlim_cur);
    setrlimit(RLIMIT_NOFILE, limit);
    return copy;
}

/* The highest free number that an fd_set holds comes first. With a higher one open, a program that
 * passes its limit to select would have the kernel run past the end of its sets. */
static int copy_below_limit(int socket, const struct rlimit *limit)
{
    int end = limit->rlim_cur < FD_SETSIZE ? (int)limit->rlim_cur : FD_SETSIZE;
    for (int fd = end - 1; fd > STDERR_FILENO; fd--)
        if (fcntl(fd, F_GETFD) < 0)
            return fcntl(socket, F_DUPFD_CLOEXEC, fd);
    return fcntl(socket, F_DUPFD_CLOEXEC, end);
}

int descriptors_move_aside(int fd)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    /* The kernel's table grows to the highest number, and every fork copies it. */
    bool is_limit_low = limit.rlim_cur <= FD_SETSIZE;
    int copy = is_limit_low ? copy_above_limit(fd, &limit) : -1;
    if (copy < 0)
        copy = copy_below_limit(fd, &limit);
    if (copy < 0 && !is_limit_low)
        copy = copy_above_limit(fd, &limit);
    if (copy < 0) {
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        return fd;
    }
    close(fd);
    return copy;
}

int descriptors_adopt_socket(int socket)
{
    selected.adopted_socket = socket < 0 ? -1 : descriptors_move_aside(socket);
    if (selected.table)
        selected.table->socket = selected.adopted_socket;
    return selected.adopted_socket;
}

static bool saw_lease;

void descriptors_note_lease(void)
{
    saw_lease = true;
}

bool descriptors_saw_lease(void)
{
    return saw_lease;
}

int descriptors_socket(void)
{
    return selected.table->socket;
}

int descriptors_socket_of(const struct descriptors *table)
{
    return table->socket;
}

int descriptors_end(void)
{
    return (int)selected.table->open.count;
}

bool descriptors_move_socket(void)
{
    int old = selected.table->socket;
    journal_feed()->socket = selected.table->socket = descriptors_move_aside(old);
    return selected.table->socket != old;
}

const struct descriptor *descriptors_find(int fd)
{
    static const struct descriptor ordinary;
    return (unsigned)fd < selected.table->open.count ? &selected.table->open.items[fd] : &ordinary;
}

bool descriptors_is_blank(int fd)
{
    const struct descriptor *it = descriptors_find(fd);
    return !it->stream && !it->is_direct && !it->memory_owner && !it->named_thread &&
           !it->memory_table && !it->unmapped && !it->served && !it->ring;
}

struct descriptor *descriptors_edit(int fd)
{
    ASSERT(fd >= 0);
    return entry_of(selected.table, fd);
}

unsigned descriptors_stream(int fd)
{
    return descriptors_find(fd)->stream;
}

void descriptors_duplicated(int from, int to)
{
    struct descriptor copy = copy_of(descriptors_find(from));
    clear(descriptors_edit(to));
    *descriptors_edit(to) = copy;
}

void descriptors_closed(unsigned first, unsigned last)
{
    for (size_t fd = first; fd <= last && fd < selected.table->open.count; fd++)
        clear(&selected.table->open.items[fd]);
}

void descriptors_unshared(void)
{
    struct descriptors *shared = selected.table;
    selected.table = *selected.owner = descriptors_copy(shared);
    descriptors_release(shared);
}
