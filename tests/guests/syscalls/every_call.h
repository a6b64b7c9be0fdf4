/* Makes each system call that writes to memory, and many that should not, with all its buffers in
 * one poisoned arena. The includer defines `watched_call`, which sees what became of the arena.
 * The calls run in the current directory and leave nothing behind. */
#pragma once

#include <asm/termbits.h>
#include <fcntl.h>
#include <mqueue.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timex.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <linux/capability.h>
#include <linux/fiemap.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/keyctl.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>

/* Returns the result, or -1. */
static long watched_call(long number, const long arguments[6]);

enum {
    ROOM = 640, /* More than any plain structure needs. */
    SLOTS = 16,
};

static _Alignas(64) unsigned char arena[SLOTS][ROOM];
static unsigned char poison;
static int used_slots;

static long room(void)
{
    return (long)memset(arena[used_slots++], poison, ROOM);
}

static long given(const void *bytes, size_t size)
{
    return (long)memcpy((void *)room(), bytes, size);
}

static long call_and_reset(long number, const long arguments[6])
{
    used_slots = 0;
    return watched_call(number, arguments);
}

/* Buffers come from the arena in turn, so what a call wrote to its only one is in FIRST. */
#define CALL(name, ...) call_and_reset(SYS_##name, (long[6]){__VA_ARGS__})
#define GIVEN(type, ...) given(&(type){__VA_ARGS__}, sizeof(type))
#define TEXT(text) given(text, sizeof(text))
#define FIRST(type) (*(type *)arena[0])

typedef struct iovec two_parts[2];

static long vector(void)
{
    return GIVEN(two_parts, {(void *)room(), 3}, {(void *)room(), 50});
}

static void call_on_files(void)
{
    long fd = CALL(open, TEXT("file"), O_RDWR | O_CREAT, 0600);
    CALL(write, fd, TEXT("the quick brown fox"), 19);
    CALL(symlink, TEXT("file"), TEXT("link"));
    CALL(lseek, fd, 0, SEEK_SET);
    CALL(read, fd, room(), 4);
    CALL(readv, fd, vector(), 2);
    CALL(pread64, fd, room(), 100, 2);
    CALL(preadv, fd, vector(), 2, 1);
    CALL(preadv2, fd, vector(), 2, 1);
    CALL(stat, TEXT("link"), room());
    CALL(lstat, TEXT("link"), room());
    CALL(fstat, fd, room());
    CALL(newfstatat, AT_FDCWD, TEXT("file"), room());
    CALL(statx, AT_FDCWD, TEXT("file"), 0, STATX_ALL, room());
    CALL(statfs, TEXT("."), room());
    CALL(fstatfs, fd, room());
    CALL(readlink, TEXT("link"), room(), 3);
    CALL(readlinkat, AT_FDCWD, TEXT("link"), room(), 100);
    CALL(getcwd, room(), ROOM);
    CALL(name_to_handle_at, AT_FDCWD, TEXT("file"), GIVEN(unsigned, 128), room());
    CALL(name_to_handle_at, AT_FDCWD, TEXT("file"), GIVEN(unsigned, 0), room());
    CALL(utimensat, AT_FDCWD, TEXT("file"), 0, 0);

    struct stat status;
    fstat((int)fd, &status);
    CALL(ustat, (long)status.st_dev, room());
    CALL(sysfs, 2, 0, room());

    CALL(setxattr, TEXT("file"), TEXT("user.name"), TEXT("value"), 5);
    CALL(getxattr, TEXT("file"), TEXT("user.name"), room(), 100);
    CALL(getxattr, TEXT("file"), TEXT("user.name"), room(), 0);
    CALL(lgetxattr, TEXT("file"), TEXT("user.name"), room(), 100);
    CALL(fgetxattr, fd, TEXT("user.name"), room(), 100);
    CALL(listxattr, TEXT("file"), room(), 100);
    CALL(llistxattr, TEXT("file"), room(), 100);
    CALL(flistxattr, fd, room(), 100);

    CALL(fcntl, fd, F_GETLK, GIVEN(struct flock, .l_type = F_WRLCK));
    CALL(fcntl, fd, F_OFD_GETLK, GIVEN(struct flock, .l_type = F_WRLCK));
    CALL(fcntl, fd, F_SETLKW, GIVEN(struct flock, .l_type = F_WRLCK));
    CALL(fcntl, fd, F_GETOWN_EX, room());
    CALL(fcntl, fd, F_GET_RW_HINT, room());
    static const unsigned requests[] = {FIONREAD,         FIOQSIZE,          FIGETBSZ,
                                        FS_IOC_GETFLAGS,  FS_IOC_GETVERSION, FS_IOC_FSGETXATTR,
                                        FS_IOC_GETFSLABEL};
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
        CALL(ioctl, fd, requests[i], room());
    CALL(ioctl, fd, FS_IOC_FIEMAP, GIVEN(struct fiemap, .fm_length = 99, .fm_extent_count = 3));

    long copy = CALL(creat, TEXT("copy"), 0600);
    CALL(sendfile, copy, fd, GIVEN(long, 1), 5);
    CALL(copy_file_range, fd, GIVEN(long, 1), copy, GIVEN(long, 2), 5);
    CALL(pipe, room());
    int ends[2];
    memcpy(ends, arena, sizeof ends);
    CALL(splice, fd, GIVEN(long, 1), ends[1], 0, 9);
    CALL(splice, ends[0], 0, copy, GIVEN(long, 1), 5);
    CALL(pipe2, room(), O_CLOEXEC);

    long directory = CALL(open, TEXT("."), O_RDONLY);
    CALL(getdents, directory, room(), ROOM);
    CALL(lseek, directory, 0, SEEK_SET);
    CALL(getdents64, directory, room(), ROOM);
    long watcher = CALL(inotify_init1, IN_NONBLOCK);
    CALL(inotify_add_watch, watcher, TEXT("."), IN_DELETE);
    CALL(unlink, TEXT("file"));
    CALL(unlink, TEXT("link"));
    CALL(unlink, TEXT("copy"));
    CALL(read, watcher, room(), ROOM);
}

static void call_on_a_terminal(void)
{
    static const unsigned requests[] = {
        TCGETS,   TCGETS2,  TCGETA,     TIOCGLCKTRMIOS, TIOCGWINSZ,  TIOCGPGRP,
        TIOCGSID, TIOCOUTQ, TIOCGEXCL,  TIOCGETD,       TIOCGDEV,    TIOCGPTN,
        TIOCGPKT, TIOCMGET, TIOCGPTLCK, TIOCGSOFTCAR,   TIOCGSERIAL, FIONREAD,
    };
    long fd = CALL(open, TEXT("/dev/ptmx"), O_RDWR | O_NOCTTY);
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
        CALL(ioctl, fd, requests[i], room());
    CALL(ioctl, fd, TIOCSWINSZ, GIVEN(struct winsize, 24, 80, 0, 0));
}

static struct msghdr inbox(void)
{
    return (struct msghdr){.msg_name = (void *)room(),
                           .msg_namelen = 100,
                           .msg_iov = (void *)vector(),
                           .msg_iovlen = 2,
                           .msg_control = (void *)room(),
                           .msg_controllen = 200,
                           .msg_flags = -1};
}

static long bound_socket(int type, struct sockaddr_in *address)
{
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    long fd = CALL(socket, AF_INET, type | SOCK_NONBLOCK);
    CALL(bind, fd, given(address, sizeof *address), sizeof *address);
    getsockname((int)fd, (struct sockaddr *)address, &(socklen_t){sizeof *address});
    return fd;
}

static void call_on_datagrams(void)
{
    struct sockaddr_in address;
    long fd = bound_socket(SOCK_DGRAM, &address);
    CALL(connect, fd, given(&address, sizeof address), sizeof address);
    CALL(setsockopt, fd, IPPROTO_IP, IP_PKTINFO, GIVEN(int, 1), sizeof(int));
    CALL(setsockopt, fd, IPPROTO_IP, IP_RECVTTL, GIVEN(int, 1), sizeof(int));
    struct mmsghdr messages[3] = {0};
    for (int i = 0; i < 3; i++)
        messages[i].msg_hdr = (struct msghdr){.msg_iov = (void *)vector(), .msg_iovlen = i % 2 + 1};
    CALL(sendmmsg, fd, given(messages, sizeof messages), 3);
    for (int i = 0; i < 2; i++)
        CALL(sendto, fd, TEXT("a datagram"), 10);

    long epoll = CALL(epoll_create1, 0);
    CALL(epoll_ctl, epoll, EPOLL_CTL_ADD, fd, GIVEN(struct epoll_event, .events = EPOLLIN));
    CALL(epoll_wait, epoll, room(), 4, 1000);
    CALL(epoll_pwait, epoll, room(), 4, 1000, GIVEN(long, 0), 8);
    CALL(epoll_pwait2, epoll, room(), 4, GIVEN(struct timespec, 1, 0), 0, 8);
    CALL(poll, GIVEN(struct pollfd, (int)fd, POLLIN, -1), 1, 1000);
    CALL(ppoll, GIVEN(struct pollfd, (int)fd, POLLIN, -1), 1, GIVEN(struct timespec, 1, 0), 0, 8);
    long set = 1L << fd;
    CALL(select, fd + 1, GIVEN(long, set | 1L << 62), GIVEN(long, set), GIVEN(long, set),
         GIVEN(struct timeval, 1, 0));
    CALL(pselect6, fd + 1, GIVEN(long, set | 1L << 62), GIVEN(long, set), GIVEN(long, set),
         GIVEN(struct timespec, 1, 0));

    CALL(recvfrom, fd, room(), 2, MSG_TRUNC, room(), GIVEN(int, 5));
    struct msghdr header = inbox();
    CALL(recvmsg, fd, given(&header, sizeof header));
    for (int i = 0; i < 2; i++)
        messages[i].msg_hdr = inbox();
    CALL(recvmmsg, fd, given(messages, sizeof messages), 2, 0, GIVEN(struct timespec, 1, 0));
    CALL(recvfrom, fd, room(), 100, 0, room(), GIVEN(int, 100));

    static const unsigned requests[] = {
        SIOCGIFINDEX,   SIOCGIFFLAGS,   SIOCGIFADDR, SIOCGIFDSTADDR,   SIOCGIFBRDADDR,
        SIOCGIFNETMASK, SIOCGIFMETRIC,  SIOCGIFMTU,  SIOCGIFHWADDR,    SIOCGIFMAP,
        SIOCGIFTXQLEN,  SIOCGSTAMP_OLD, SIOCOUTQ,    SIOCGSTAMPNS_NEW, SIOCGPGRP,
    };
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
        CALL(ioctl, fd, requests[i], TEXT("lo"));
    CALL(ioctl, fd, SIOCGIFNAME, GIVEN(struct ifreq, .ifr_ifindex = 1));
    CALL(ioctl, fd, SIOCGIFCONF, GIVEN(struct ifconf, ROOM, {(char *)room()}));
    CALL(ioctl, fd, SIOCGIFCONF, GIVEN(struct ifconf, 0, {NULL}));

    struct sock_filter accept_all[] = {BPF_STMT(BPF_LD | BPF_IMM, 1), BPF_STMT(BPF_RET, 9999)};
    CALL(setsockopt, fd, SOL_SOCKET, SO_ATTACH_FILTER, GIVEN(struct sock_fprog, 2, accept_all),
         sizeof(struct sock_fprog));
    CALL(getsockopt, fd, SOL_SOCKET, SO_GET_FILTER, room(), GIVEN(int, 2));
}

static void call_on_streams(void)
{
    struct sockaddr_in address;
    long listener = bound_socket(SOCK_STREAM, &address);
    CALL(listen, listener, 2);
    long client = -1;
    for (int i = 0; i < 2; i++) {
        client = CALL(socket, AF_INET, SOCK_STREAM);
        CALL(connect, client, given(&address, sizeof address), sizeof address);
    }
    CALL(accept, listener, room(), GIVEN(int, 100));
    CALL(accept4, listener, room(), GIVEN(int, 3), SOCK_CLOEXEC);
    CALL(getsockname, client, room(), GIVEN(int, 100));
    CALL(getpeername, client, room(), GIVEN(int, 100));
    CALL(getsockopt, client, IPPROTO_TCP, TCP_INFO, room(), GIVEN(int, ROOM));
    CALL(ioctl, client, SIOCATMARK, room());
    CALL(socketpair, AF_UNIX, SOCK_STREAM, 0, room());
    long end = FIRST(int);
    CALL(getsockopt, end, SOL_SOCKET, SO_PEERCRED, room(), GIVEN(int, 100));
    CALL(getsockopt, end, SOL_SOCKET, SO_PEERGROUPS, room(), GIVEN(int, 0));
    CALL(socketpair, AF_INET, SOCK_STREAM, 0, room());
}

static void do_nothing(int number)
{
    (void)number;
}

static void call_on_time_and_signals(void)
{
    CALL(time, room());
    CALL(gettimeofday, room(), room());
    CALL(clock_gettime, CLOCK_REALTIME, room());
    CALL(clock_getres, CLOCK_REALTIME, room());
    CALL(adjtimex, GIVEN(struct timex, .modes = 0));
    CALL(clock_adjtime, CLOCK_REALTIME, GIVEN(struct timex, .modes = 0));
    CALL(times, room());

    signal(SIGALRM, do_nothing);
    CALL(setitimer, ITIMER_REAL, GIVEN(struct itimerval, {0, 2000}, {0, 2000}), room());
    CALL(getitimer, ITIMER_REAL, room());
    CALL(nanosleep, GIVEN(struct timespec, 9, 0), room());
    CALL(clock_nanosleep, CLOCK_MONOTONIC, 0, GIVEN(struct timespec, 9, 0), room());
    CALL(select, 0, 0, 0, 0, GIVEN(struct timeval, 9, 0));
    CALL(ppoll, 0, 0, GIVEN(struct timespec, 9, 0), 0, 8);
    CALL(setitimer, ITIMER_REAL, GIVEN(struct itimerval, {0, 0}, {0, 0}), room());

    long quiet = (long)&(struct sigevent){.sigev_notify = SIGEV_NONE};
    CALL(timer_create, CLOCK_MONOTONIC, quiet, room());
    long timer = FIRST(int);
    CALL(timer_settime, timer, 0, GIVEN(struct itimerspec, {0, 0}, {9, 0}), room());
    CALL(timer_gettime, timer, room());
    CALL(timer_delete, timer);
    long fd = CALL(timerfd_create, CLOCK_MONOTONIC);
    CALL(timerfd_settime, fd, 0, GIVEN(struct itimerspec, {0, 0}, {0, 1}), room());
    CALL(timerfd_gettime, fd, room());
    CALL(read, fd, room(), 100);

    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    raise(SIGUSR1);
    CALL(rt_sigpending, room(), 8);
    CALL(rt_sigtimedwait, given(&blocked, 8), room(), GIVEN(struct timespec, 9, 0), 8);
}

static pid_t ending_child(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(3);
    return child;
}

static void call_on_the_process(void)
{
    CALL(wait4, ending_child(), room(), 0, room());
    CALL(waitid, P_PID, ending_child(), room(), WEXITED, room());
    CALL(waitid, P_PID, getpid(), room(), WEXITED, room());
    CALL(uname, room());
    CALL(sysinfo, room());
    CALL(getrandom, room(), 33);
    CALL(getresuid, room(), room(), room());
    CALL(getresgid, room(), room(), room());
    CALL(getgroups, ROOM / sizeof(gid_t), room());
    CALL(capget, GIVEN(struct __user_cap_header_struct, _LINUX_CAPABILITY_VERSION_3, 0), room());
    CALL(capget, GIVEN(struct __user_cap_header_struct, 0, 0), room());
    CALL(capset, GIVEN(struct __user_cap_header_struct, 0, 0), room());
    CALL(getrlimit, RLIMIT_CORE, room());
    CALL(prlimit64, 0, RLIMIT_CORE, 0, room());
    CALL(getrusage, RUSAGE_SELF, room());
    CALL(get_robust_list, 0, room(), room());
    CALL(getcpu, room(), room(), room());
    CALL(sched_getparam, 0, room());
    CALL(sched_getattr, 0, room(), 100);
    CALL(sched_setattr, 0, GIVEN(unsigned, 1));
    CALL(sched_rr_get_interval, 0, room());
    CALL(sched_getaffinity, 0, ROOM, room());
    CALL(mincore, (long)arena & -4096L, 4097, room());
    CALL(get_mempolicy, room(), room(), 1025);
    CALL(move_pages, 0, 1, GIVEN(void *, arena), 0, room());
    CALL(process_vm_readv, getpid(), vector(), 2, GIVEN(struct iovec, "ten bytes", 10), 1);
    CALL(seccomp, SECCOMP_GET_NOTIF_SIZES, 0, room());
    CALL(keyctl, KEYCTL_CAPABILITIES, room(), 20);
    long key = CALL(add_key, TEXT("user"), TEXT("key"), TEXT("data"), 4, KEY_SPEC_PROCESS_KEYRING);
    CALL(keyctl, KEYCTL_DESCRIBE, key, room(), ROOM);
    CALL(keyctl, KEYCTL_READ, key, room(), ROOM);
    CALL(keyctl, KEYCTL_GET_SECURITY, key, room(), ROOM);

    static const int requests[] = {PR_GET_NAME, PR_GET_PDEATHSIG, PR_GET_CHILD_SUBREAPER,
                                   PR_GET_TSC, PR_GET_TID_ADDRESS};
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
        CALL(prctl, requests[i], room());
}

static void call_on_queues(void)
{
    long memory = CALL(shmget, IPC_PRIVATE, 4096, 0600);
    CALL(shmctl, memory, IPC_STAT, room());
    CALL(shmctl, 0, IPC_INFO, room());
    CALL(shmctl, 0, SHM_INFO, room());
    CALL(shmctl, memory, IPC_RMID);

    long semaphores = CALL(semget, IPC_PRIVATE, 7, 0600);
    CALL(semctl, semaphores, 0, IPC_STAT, room());
    CALL(semctl, semaphores, 0, GETALL, room());
    CALL(semctl, 0, 0, IPC_INFO, room());
    CALL(semctl, 0, 0, SEM_INFO, room());
    CALL(semctl, semaphores, 0, IPC_RMID);

    long messages = CALL(msgget, IPC_PRIVATE, 0600);
    CALL(msgsnd, messages, GIVEN(long, 1), 5, IPC_NOWAIT);
    CALL(msgctl, messages, IPC_STAT, room());
    CALL(msgctl, 0, MSG_INFO, room());
    CALL(msgrcv, messages, room(), 100, 0, IPC_NOWAIT);
    CALL(msgctl, messages, IPC_RMID);

    char name[32];
    snprintf(name, sizeof name, "usample-%d", getpid());
    long queue = CALL(mq_open, given(name, sizeof name), O_RDWR | O_CREAT | O_NONBLOCK, 0600,
                      GIVEN(struct mq_attr, .mq_maxmsg = 1, .mq_msgsize = 64));
    CALL(mq_unlink, given(name, sizeof name));
    CALL(mq_timedsend, queue, TEXT("message"), 7, 3);
    CALL(mq_getsetattr, queue, 0, room());
    CALL(mq_timedreceive, queue, room(), 64, room());
}

/* Twice, as the kernel may write the very byte that was there. */
static void make_every_call(void)
{
    static const unsigned char poisons[] = {0xa5, 0x5a};
    for (size_t i = 0; i < sizeof poisons; i++) {
        int first_free = dup(STDIN_FILENO);
        poison = poisons[i];
        call_on_datagrams();
        call_on_streams();
        call_on_files();
        call_on_a_terminal();
        call_on_time_and_signals();
        call_on_the_process();
        call_on_queues();
        closefrom(first_free);
    }
}
