#include "analyses/worker.h"

#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>

#include "support/error.h"
#include "support/lasting.h"

#define STACK_BYTES (256 << 10)
/* Waking a processor takes too long to do it for each. */
#define TASKS_TO_WAKE 3

struct task {
    void (*run)(void *context);
    void *context;
};

static LASTING struct {
    bool exists;
    struct task tasks[WORKER_MOST_TASKS];
    size_t given, announced, collected;
    struct task request;     /* The worker's. */
    _Atomic size_t finished; /* So `done` can tell of a request too. */
    sem_t to_do, done, granted;
} worker;

static _Thread_local bool is_worker;

static void take(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static _Noreturn void *work(void *unused)
{
    (void)unused;
    is_worker = true;
    for (size_t number = 0;; number++) {
        worker.finished = number;
        sem_post(&worker.done); /* The first says that the thread has started. */
        take(&worker.to_do);
        const struct task *task = &worker.tasks[number % WORKER_MOST_TASKS];
        task->run(task->context);
    }
}

void worker_start(void)
{
    cpu_set_t processors;
    if (sched_getaffinity(0, sizeof(processors), &processors) == 0 && CPU_COUNT(&processors) == 1)
        return;
    /* An arena of its own would take addresses that the guest may need. */
    mallopt(M_ARENA_MAX, 1);
    sem_init(&worker.to_do, 0, 0);
    sem_init(&worker.done, 0, 0);
    sem_init(&worker.granted, 0, 0);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    worker.exists = pthread_create(&thread, &attributes, work, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    /* A thread's start takes system calls that confinement refuses. */
    if (worker.exists)
        take(&worker.done);
}

void worker_forget(void)
{
    ASSERT(worker.collected == worker.given);
    worker.exists = false;
}

bool worker_exists(void)
{
    return worker.exists;
}

static void announce(void)
{
    for (; worker.announced < worker.given; worker.announced++)
        sem_post(&worker.to_do);
}

void worker_give(void (*run)(void *context), void *context)
{
    ASSERT(worker.exists && worker.given - worker.collected < WORKER_MOST_TASKS);
    worker.tasks[worker.given++ % WORKER_MOST_TASKS] = (struct task){run, context};
    if (worker.given - worker.announced == TASKS_TO_WAKE)
        announce();
}

void *worker_collect(void)
{
    ASSERT(worker.collected < worker.given);
    for (;;) {
        if (sem_trywait(&worker.done) != 0) {
            announce();
            take(&worker.done);
        }
        if (worker.finished > worker.collected)
            break;
        worker.request.run(worker.request.context);
        sem_post(&worker.granted);
    }
    return worker.tasks[worker.collected++ % WORKER_MOST_TASKS].context;
}

void worker_ask_replay(void (*run)(void *context), void *context)
{
    if (!is_worker) {
        run(context);
        return;
    }
    worker.request = (struct task){run, context};
    sem_post(&worker.done);
    take(&worker.granted);
}
