/* Threads, timers and forks that race with each other, and print how it came out. */
#include "signalling.h"
#include "threading.h"

enum {
    WORKERS = 4,
    ROUNDS = 30
};

static volatile unsigned long shared = 1;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];

static void stir(unsigned long value)
{
    shared = shared * 6364136223846793005UL + value;
}

static void on_timer(int number, siginfo_t *info, void *context)
{
    stir(SAVED(context, RIP) ^ SAVED(context, RAX) ^ SAVED(context, EFL));
}

static void report(const char *who)
{
    char line[40];
    int length = snprintf(line, sizeof line, "%s %lx\n", who, shared);
    CHECK_EQUAL(TEMP_FAILURE_RETRY(write(1, line, length)), length);
}

static void compute(long steps)
{
    while (steps-- > 0)
        stir(shared >> 61 ? steps : 1);
}

static void run_child(bool shares_memory)
{
    pid_t child = shares_memory ? vfork() : fork();
    if (child == 0) {
        if (shares_memory)
            execl("/bin/true", "true", NULL);
        alarm_in_us(200, 200);
        compute(100000);
        report("child");
        _exit(0);
    }
    CHECK_EQUAL(wait_for(child), 0);
}

static void *work(void *number)
{
    for (int round = 0; round < ROUNDS; round++) {
        compute(shared % 100000);
        pthread_mutex_lock(&mutex);
        char byte = shared;
        CHECK_EQUAL(TEMP_FAILURE_RETRY(write(ends[1], &byte, 1)), 1);
        stir(usleep(shared % 100));
        pthread_mutex_unlock(&mutex);
        CHECK_EQUAL(TEMP_FAILURE_RETRY(read(ends[0], &byte, 1)), 1);
        stir(byte + clock());
        if (round % 15 == 3 * (long)number)
            run_child(round % 4 == 0);
    }
    report("worker");
    return NULL;
}

int main(void)
{
    CHECK(pipe(ends) == 0);
    handle_signal(SIGALRM, on_timer, SA_RESTART);
    handle_signal(SIGPROF, on_timer, 0);
    handle_signal(SIGCHLD, on_timer, 0);
    alarm_in_us(400, 400);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
    start_thread(spin_forever, NULL);
    run_threads(WORKERS, work);
    report("main");
}
