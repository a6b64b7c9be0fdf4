#include "server/fork_server.h"

#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "replaylog/channel.h"
#include "replaylog/unpacked.h"
#include "server/protocol.h"
#include "support/memory.h"

static int receive_descriptor(void)
{
    char byte;
    int fd;
    if (channel_receive(SERVER_SOCKET, (struct iovec){&byte, 1}, &fd, 0) <= 0 || fd < 0)
        _exit(0);
    return fd;
}

static void become_keeper(int socket, int lifeline)
{
    setsid();
    dup2(socket, SERVER_SOCKET);
    dup2(lifeline, SERVER_LIFELINE);
    dup2(lifeline, STDIN_FILENO);
    dup2(lifeline, STDOUT_FILENO);
    if (!getenv(UNCONFINED_VARIABLE))
        dup2(lifeline, STDERR_FILENO);
}

struct log *fork_server_run(int *shared)
{
    struct log *log;
    if (log_open_descriptor(SERVER_LOG, "the recording", &log))
        _exit(1);
    *shared = log_contents(log)->has_only_peers ? log_share_pieces(log) : -1;
    for (;;) {
        AUTO_CLOSE int socket = receive_descriptor();
        AUTO_CLOSE int lifeline = receive_descriptor();
        if (log_extend(log))
            _exit(1);
        if (!log_contents(log)->has_only_peers)
            *shared = -1;
        pid_t keeper = (pid_t)syscall(SYS_clone, CLONE_PARENT | SIGCHLD, NULL, NULL, NULL, 0);
        if (keeper < 0)
            _exit(1);
        if (keeper == 0) {
            become_keeper(socket, lifeline);
            return log;
        }
        send(SERVER_SOCKET, &keeper, sizeof(keeper), MSG_NOSIGNAL);
    }
}
