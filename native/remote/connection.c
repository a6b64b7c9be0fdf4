#include "remote/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "remote/draft.h"

#define SOCKET_NAME "socket"
#define FOR_EVER (-1)

struct error *connection_listen(struct connection *connection, const char *directory)
{
    *connection = (struct connection){
        .directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC),
        .listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0),
        .socket = -1,
        .closing = eventfd(0, EFD_CLOEXEC),
        .acknowledges = true,
    };
    /* The directory's own path may be too long for a socket address. */
    snprintf(connection->path, sizeof(connection->path), "/proc/self/fd/%d/" SOCKET_NAME,
             connection->directory);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, connection->path, sizeof(connection->path));
    if (connection->directory < 0 || connection->listener < 0 || connection->closing < 0 ||
        bind(connection->listener, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        listen(connection->listener, 1) != 0)
        return error_from_errno("cannot create a socket in %s", directory);
    return NULL;
}

void connection_release(struct connection *connection)
{
    close_at_scope_end(&connection->directory);
    close_at_scope_end(&connection->listener);
    close_at_scope_end(&connection->socket);
    close_at_scope_end(&connection->closing);
}

enum readiness {
    READY,
    NOT_YET,
    ENDED
};

static enum readiness wait_for(const struct connection *connection, int fd, short event,
                               int timeout)
{
    struct pollfd watched[] = {{fd, event, 0}, {connection->closing, POLLIN, 0}};
    if (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), timeout)) < 0 || watched[1].revents)
        return ENDED;
    return watched[0].revents ? READY : NOT_YET;
}

static bool accept_gdb(struct connection *connection)
{
    if (wait_for(connection, connection->listener, POLLIN, FOR_EVER) != READY)
        return false;
    connection->socket = accept4(connection->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    close(TAKE(connection->listener, -1));
    unlinkat(connection->directory, SOCKET_NAME, 0);
    return connection->socket >= 0;
}

static enum readiness await_input(struct connection *connection, int timeout)
{
    if (connection->input_used < connection->input_size)
        return READY;
    enum readiness readiness = wait_for(connection, connection->socket, POLLIN, timeout);
    if (readiness != READY)
        return readiness;
    ssize_t size = read(connection->socket, connection->input, sizeof(connection->input));
    if (size <= 0)
        return ENDED;
    connection->input_used = 0;
    connection->input_size = size;
    return READY;
}

/* A failure shows at the next read. */
static void send_bytes(const struct connection *connection, const char *bytes, size_t size)
{
    while (size && wait_for(connection, connection->socket, POLLOUT, FOR_EVER) == READY) {
        ssize_t sent = send(connection->socket, bytes, size, MSG_NOSIGNAL);
        if (sent < 0)
            return;
        bytes += sent;
        size -= sent;
    }
}

/* Ctrl-C can come between the many short runs of one command, as at a conditional breakpoint. */
static enum packet_event take_byte(struct connection *connection)
{
    uint8_t byte = connection->input[connection->input_used++];
    if (byte == PACKET_INTERRUPT_BYTE && connection->reader.state == READER_BETWEEN)
        connection->interrupt_pending = true;
    return packet_take_byte(&connection->reader, byte);
}

const char *connection_receive(struct connection *connection)
{
    if (connection->socket < 0 && !accept_gdb(connection))
        return NULL;
    while (await_input(connection, FOR_EVER) == READY) {
        enum packet_event event = take_byte(connection);
        if (event != PACKET_PENDING && connection->acknowledges)
            send_bytes(connection, event == PACKET_READY ? "+" : "-", 1);
        if (event == PACKET_READY)
            return connection->reader.data;
        /* Without acknowledgements, GDB would wait for a reply. */
        if (event == PACKET_DAMAGED && !connection->acknowledges)
            connection_send(connection, "E01", strlen("E01"));
    }
    return NULL;
}

void connection_send(struct connection *connection, const void *data, size_t size)
{
    AUTO_DRAFT struct draft packet = {0};
    FILE *stream = draft_begin(&packet);
    packet_write(stream, data, size);
    fclose(stream);
    send_bytes(connection, packet.bytes, packet.size);
}

bool connection_interrupted(struct connection *connection)
{
    enum readiness readiness;
    while ((readiness = await_input(connection, 0)) == READY)
        take_byte(connection);
    return connection->interrupt_pending || readiness == ENDED;
}

void connection_end(struct connection *connection)
{
    eventfd_write(connection->closing, 1);
}
