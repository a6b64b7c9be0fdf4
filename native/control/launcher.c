#include "control/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "replaylog/channel.h"
#include "server/protocol.h"
#include "support/array.h"

#define DEBUGGING_PREFIX "USAMPLE_"
#define STARTS_WITHOUT_SERVER 16
#define PROCESSES_WITHOUT_SERVER 3

struct launcher {
    char *program;
    struct log *log;
    pid_t owner; /* The server's keepers are children of this process, and of no fork of it. */
    unsigned starts;
    pid_t server; /* Or 0. */
    int server_socket;
};

/* A list for execve. The caller frees it, but not its strings. */
static char **debugging_variables(void)
{
    ARRAY(char *) variables = {0};
    for (char **variable = environ; variable && *variable; variable++)
        if (strncmp(*variable, DEBUGGING_PREFIX, strlen(DEBUGGING_PREFIX)) == 0)
            ARRAY_PUSH(&variables, *variable);
    ARRAY_PUSH(&variables, NULL);
    return variables.items;
}

/* A session of its own keeps the terminal's signals away from it. Gives 0 or an errno. */
static int spawn_detached(char **arguments, const posix_spawn_file_actions_t *actions,
                          char **environment, pid_t *pid)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int result = posix_spawn(pid, arguments[0], actions, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    return result;
}

/* A copy that is in the way of none of the server's descriptors. */
static int lifted(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, SERVER_FIRST_UNUSED);
}

static struct error *spawn(const struct launcher *launcher, const char *argument, int socket,
                           int lifeline, pid_t *pid)
{
    AUTO_CLOSE int high_socket = lifted(socket);
    AUTO_CLOSE int high_log = lifted(log_descriptor(launcher->log));
    AUTO_CLOSE int high_lifeline = lifted(lifeline);
    if (high_socket < 0 || high_log < 0 || high_lifeline < 0)
        return error_from_errno("cannot start a replay");
    AUTO_FREE char **environment = debugging_variables();

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, high_socket, SERVER_SOCKET);
    posix_spawn_file_actions_adddup2(&actions, high_log, SERVER_LOG);
    posix_spawn_file_actions_adddup2(&actions, high_lifeline, SERVER_LIFELINE);
    posix_spawn_file_actions_adddup2(&actions, high_lifeline, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, high_lifeline, STDOUT_FILENO);
    if (!getenv(UNCONFINED_VARIABLE))
        posix_spawn_file_actions_adddup2(&actions, high_lifeline, STDERR_FILENO);
    char *arguments[] = {launcher->program, (char *)argument, NULL};
    int result = spawn_detached(arguments, &actions, environment, pid);
    posix_spawn_file_actions_destroy(&actions);
    errno = result;
    return result ? error_from_errno("cannot run %s", launcher->program) : NULL;
}

static void start_server(struct launcher *launcher)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return;
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    pid_t server = 0;
    struct error *error = spawn(launcher, FORK_SERVER_ARGUMENT, theirs, theirs, &server);
    if (!error) {
        launcher->server = server;
        launcher->server_socket = TAKE(ours, -1);
    }
    error_free(error);
}

static void stop_server(struct launcher *launcher)
{
    launcher->starts = 0;
    pid_t server = TAKE(launcher->server, 0);
    if (!server)
        return;
    if (launcher->owner == getpid()) {
        /* Unlike close, this works while a fork of this program still holds the descriptor. */
        shutdown(launcher->server_socket, SHUT_RDWR);
        TEMP_FAILURE_RETRY(waitpid(server, NULL, 0));
    }
    close(launcher->server_socket);
}

static bool fork_from_server(int server, int socket, int lifeline, pid_t *keeper)
{
    struct iovec byte = {"", 1}, nothing = {0};
    return channel_send(server, byte, nothing, socket, 0) &&
           channel_send(server, byte, nothing, lifeline, 0) &&
           TEMP_FAILURE_RETRY(recv(server, keeper, sizeof(*keeper), MSG_TRUNC)) == sizeof(*keeper);
}

struct error *launcher_start(struct launcher *launcher, int socket, int lifeline, pid_t *keeper)
{
    if (launcher->owner != getpid()) {
        stop_server(launcher);
        launcher->owner = getpid();
    }
    bool has_many = log_contents(launcher->log)->process_count > PROCESSES_WITHOUT_SERVER;
    if (!launcher->server && (has_many || launcher->starts++ >= STARTS_WITHOUT_SERVER))
        start_server(launcher);
    if (launcher->server) {
        if (fork_from_server(launcher->server_socket, socket, lifeline, keeper))
            return NULL;
        /* A replay of its own reports what is wrong. */
        stop_server(launcher);
    }
    return spawn(launcher, NULL, socket, lifeline, keeper);
}

void launcher_change_layout(struct launcher *launcher)
{
    stop_server(launcher);
}

struct launcher *launcher_new(const char *program, struct log *log)
{
    struct launcher *launcher = allocate(sizeof(*launcher));
    *launcher = (struct launcher){format_text("%s", program), log, .owner = getpid()};
    return launcher;
}

void launcher_free(struct launcher *launcher)
{
    if (!launcher)
        return;
    stop_server(launcher);
    free(launcher->program);
    free(launcher);
}

struct log *launcher_log(const struct launcher *launcher)
{
    return launcher->log;
}
