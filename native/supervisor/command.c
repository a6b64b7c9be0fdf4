#include "supervisor/command.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "bbcount/record/core/handoff.h"
#include "supervisor/inherited.h"
#include "supervisor/launch.h"
#include "supervisor/supervisor.h"
#include "supervisor/tree.h"
#include "support/numbers.h"

static struct error *open_output(struct launch *launch)
{
    if (!launch->output_path)
        return output_open_default(launch->command[0], &launch->output);
    if (launch->followed_fd)
        return output_adopt(launch->output_path, (int)strtol(launch->followed_fd, NULL, 10),
                            &launch->output);
    const char *use = program_use_of(&launch->program, launch->output_path);
    if (use)
        return error_new("%s is %s; give -o another file", launch->output_path, use);
    return output_open(launch->output_path, &launch->output);
}

/* The link beside its executable that it was started by, as Debian's redis-server is; or NULL. */
static char *link_started_by(pid_t pid, const char *executable)
{
    AUTO_FREE char *comm = format_text("/proc/%d/comm", pid);
    AUTO_CLOSE int fd = open(comm, O_RDONLY | O_CLOEXEC);
    const char *slash = strrchr(executable, '/');
    char name[16];
    ssize_t size = read(fd, name, sizeof(name));
    if (!slash || size <= 0)
        return NULL;
    AUTO_FREE char *link =
        format_text("%.*s/%.*s", (int)(slash - executable), executable, (int)size - 1, name);
    AUTO_FREE char *target = realpath(link, NULL);
    return target && strcmp(target, executable) == 0 ? TAKE(link, NULL) : NULL;
}

static struct error *open_output_for_process(struct launch *launch)
{
    AUTO_FREE char *link = format_text("/proc/%d/exe", launch->pid);
    char path[PATH_MAX] = "";
    if (readlink(link, path, sizeof(path) - 1) <= 0)
        strcpy(path, "process");
    *(strstr(path, " (deleted)") ?: strchr(path, '\0')) = '\0';
    AUTO_FREE char *started_by = link_started_by(launch->pid, path);
    if (!launch->output_path)
        return output_open_default(started_by ?: path, &launch->output);
    if (program_is_elf_file(launch->output_path))
        return error_new("%s is a program or a library; give -o another file", launch->output_path);
    return output_open(launch->output_path, &launch->output);
}

/* Signals stay blocked until the engine can take them. */
static _Noreturn void become_guest(const struct launch *launch, pid_t front, int feed)
{
    /* Whoever kills the front means to kill the program, unless that is to outlive recording. */
    if (!launch->duration)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != front)
        _exit(EXIT_RECORD_FAILED);
    signal(SIGCHLD, launch->child_handler);
    struct handoff handoff = {
        .socket = feed,
        .executable = launch->program.executable.fd,
        .options = launch->options,
        .signal_mask = launch->signal_mask,
        .streams = launch->streams,
        .filename = launch->program.filename,
        .environment = environ,
    };
    execve(launch->engine, launch->program.arguments.items, handoff_pack(&handoff));
    if (errno == E2BIG)
        _exit(
            front_fail(error_from_errno("cannot run %s", launch->program.found), EXIT_CANNOT_RUN));
    _exit(front_fail(error_from_errno("cannot start %s", launch->engine), EXIT_RECORD_FAILED));
}

/* In a session of its own and with all signals blocked, it ends only with the last feed. */
static _Noreturn void become_supervisor(const struct launch *launch, pid_t front_pid, int feed,
                                        int front)
{
    setsid();
    prctl(PR_SET_NAME, "usample-writer");
    const struct keeping *keeping = &launch->output.keeping;
    inherited_close_all_but(
        (int[]){launch->output.fd, feed, front, keeping->blob_file, keeping->tape_file}, 5);
    inherited_reserve_streams();
    struct first_process first = {front_pid,
                                  feed,
                                  launch->program.warning,
                                  launch->pid,
                                  launch->options,
                                  launch->duration,
                                  &launch->parking,
                                  launch->chaos_seed,
                                  !launch->is_fresh};
    _exit(supervise(&launch->output, &first, front, launch->engine));
}

static struct run_ending failure(struct error *error)
{
    return (struct run_ending){.status = front_fail(error, EXIT_RECORD_FAILED)};
}

/* Into the output, which is open. */
static struct run_ending record(struct launch *launch)
{
    struct error *refusal = output_arrange(&launch->output, launch->keeping);
    if (refusal) {
        output_discard(&launch->output);
        return failure(refusal);
    }
    int feed[2], channel[2];
    pid_t front = getpid(), supervisor = -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, feed) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0 ||
        (supervisor = fork()) < 0) {
        struct error *error = error_from_errno("cannot start recording");
        output_discard(&launch->output);
        return failure(error);
    }
    if (supervisor == 0)
        become_supervisor(launch, front, feed[1], channel[1]);

    pid_t guest = launch->pid ? 0 : fork();
    if (guest == 0 && !launch->pid)
        become_guest(launch, front, feed[0]);
    struct error *error =
        guest < 0 ? error_from_errno("cannot start %s", launch->program.found) : NULL;
    close(feed[0]);
    close(feed[1]);
    close(channel[1]);
    if (!error)
        return front_wait(guest, supervisor, channel[0], launch->rules);
    waitpid(supervisor, NULL, 0);
    return failure(error);
}

static struct error *prepare_next_run(struct launch *launch)
{
    launch->chaos_seed += (launch->options & OPTION_CHAOS) != 0;
    if (!launch->followed_fd) {
        output_close(&launch->output);
        return open_output(launch);
    }
    close_at_scope_end(&launch->output.keeping.blob_file);
    close_at_scope_end(&launch->output.keeping.tape_file);
    if (ftruncate(launch->output.fd, 0) < 0 || lseek(launch->output.fd, 0, SEEK_SET) < 0)
        return error_from_errno("cannot write %s", launch->output.name);
    return NULL;
}

static void tell_of_failure(const struct launch *launch, const char *run)
{
    AUTO_FREE char *seed = launch->options & OPTION_CHAOS
                               ? format_text(" with --chaos=%" PRIu64, launch->chaos_seed)
                               : NULL;
    if (launch->followed_fd)
        front_tell("run %s failed%s", run, seed ?: "");
    else
        front_tell("run %s failed%s, and its recording is in %s", run, seed ?: "",
                   launch->output.name);
}

/* A command that reads the recording gets that of the last run, whether it has failed or not. */
static struct run_ending search_for_failure(struct launch *launch)
{
    static struct same_input input;
    launch->rules.input = &input;
    launch->keeping.is_search = true;
    launch->keeping.needs_failure = !launch->followed_fd;
    struct error *error = same_input_open(&input);
    for (uint64_t run = 1;; run++) {
        error = error ?: same_input_rewind(&input);
        if (error) {
            output_discard(&launch->output);
            return failure(error);
        }
        struct run_ending ending = record(launch);
        AUTO_FREE char *number = with_commas(run);
        int interruption = ending.interruption ?: front_take_interruption();
        if (ending.has_failed && ending.is_recorded) {
            tell_of_failure(launch, number);
        } else if (interruption) {
            front_tell("the search was interrupted in run %s, and no run had failed", number);
            return (struct run_ending){.signal = interruption};
        } else if (ending.is_recorded && run == launch->runs) {
            front_tell(run > 1 ? "none of %s runs failed" : "%s run was made, and did not fail",
                       number);
        } else if (ending.is_recorded) {
            if ((error = prepare_next_run(launch)))
                return failure(error);
            continue;
        }
        return ending;
    }
}

/* It takes a replay, which is the business of `usample info`. */
static void show_deadlocks(const struct launch *launch)
{
    const char *engine = launch->engine;
    AUTO_FREE char *python =
        format_text("%.*spython", (int)(strrchr(engine, '-') + 1 - engine), engine);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        inherited_reserve_streams();
        signal_mask_set(launch->signal_mask);
        execl(python, "usample", "info", "--deadlocks",
              launch->output.replaces ?: launch->output.created, NULL);
        _exit(front_fail(error_from_errno("cannot start %s", python), EXIT_FAILURE));
    }
    signal_mask_set(launch->signal_mask | signal_bit(SIGINT));
    if (child > 0)
        waitpid(child, NULL, 0);
    signal_mask_set(ALL_SIGNALS);
}

static int record_all_runs(struct launch *launch)
{
    launch->signal_mask = signal_mask_set(ALL_SIGNALS);
    launch->child_handler = signal(SIGCHLD, SIG_DFL);
    launch->rules.adopts_orphans = launch->rules.timeout && tree_adopt_orphans();
    struct run_ending ending = launch->runs ? search_for_failure(launch) : record(launch);
    bool is_kept = launch->output.created && (ending.has_failed || !launch->keeping.needs_failure);
    if (ending.has_deadlock && ending.is_recorded && is_kept)
        show_deadlocks(launch);
    return front_end_as(&ending);
}

int record_command(char **words, const char *engine)
{
    struct launch launch = {.engine = engine, .streams = inherited_reserve_streams()};
    struct error *error = launch_parse(words, &launch);
    if (error)
        return front_fail(error, EXIT_RECORD_FAILED);
    if (launch.wants_help)
        return fputs(launch_help, stdout) < 0 || fflush(stdout) ? EXIT_RECORD_FAILED : 0;

    if (launch.followed_fd && !launch.runs && !launch.rules.timeout)
        front_end_with_recording();
    /* The process must not stay recorded for a command or a debugger that has been killed. */
    if (launch.pid && (launch.followed_fd || launch.parking.bay))
        prctl(PR_SET_PDEATHSIG, SIGTERM);
    int status;
    error = launch.pid ? NULL : program_find(launch.command, &launch.program, &status);
    if (error)
        return front_fail(error, status);
    error =
        launch.pid && !launch.followed_fd ? open_output_for_process(&launch) : open_output(&launch);
    return error ? front_fail(error, EXIT_RECORD_FAILED) : record_all_runs(&launch);
}
