#include "support/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>

/* Beyond this they wait for the memory. */
#define MOST_THREADS 8

struct tasks {
    parallel_task *task;
    void *context;
    size_t count;
    _Atomic size_t started;
};

static void *take_tasks(void *argument)
{
    struct tasks *tasks = argument;
    for (size_t index; (index = tasks->started++) < tasks->count;)
        tasks->task(tasks->context, index);
    return NULL;
}

static size_t processor_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof(allowed), &allowed) ? MOST_THREADS : CPU_COUNT(&allowed);
}

void run_in_parallel(parallel_task *task, void *context, size_t count)
{
    struct tasks tasks = {task, context, count, 0};
    size_t wanted = count > 1 ? MIN(MIN(count, MOST_THREADS), processor_count()) : 1;
    pthread_t helpers[MOST_THREADS];
    size_t helper_count = 0;
    /* Signals are for the threads of whatever has loaded us. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    while (helper_count + 1 < wanted &&
           pthread_create(&helpers[helper_count], NULL, take_tasks, &tasks) == 0)
        helper_count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    take_tasks(&tasks);
    while (helper_count)
        pthread_join(helpers[--helper_count], NULL);
}
