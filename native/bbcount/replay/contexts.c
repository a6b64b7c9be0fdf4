#include "bbcount/replay/contexts.h"

#include <sys/param.h>

#include "bbcount/guest/saved_thread.h"
#include "bbcount/guest/vectors.h"
#include "bbcount/translate/context.h"
#include "bbcount/translate/run.h"
#include "support/array.h"
#include "support/map.h"

/* The kernel's own limit on ids. */
#define MOST_THREADS (4 << 20)

static struct {
    ARRAY(struct replay_thread *) all;
    struct map by_tid;
    /* Stays valid after it exits, until the switch to another. */
    struct replay_thread *running;
    void (*on_end)(const struct replay_thread *thread);
} threads;

static struct replay_thread *find(int32_t tid)
{
    return (struct replay_thread *)map_get(&threads.by_tid, tid);
}

static struct replay_thread *copy_of(const struct replay_thread *original)
{
    struct replay_thread *thread = aligned_alloc(_Alignof(struct replay_thread), sizeof(*thread));
    ASSERT(thread);
    *thread = *original;
    memset(thread->data, 0, sizeof(thread->data));
    return thread;
}

void contexts_report_ends(void (*on_end)(const struct replay_thread *thread))
{
    threads.on_end = on_end;
}

static void forget(struct replay_thread *thread)
{
    if (threads.on_end)
        threads.on_end(thread);
    free(thread);
}

static void enlist(struct replay_thread *thread, int32_t tid)
{
    thread->tid = tid;
    thread->call.number = NO_SYSTEM_CALL;
    ARRAY_PUSH(&threads.all, thread);
    map_put(&threads.by_tid, tid, (uint64_t)thread);
}

static void make_running(struct replay_thread *thread)
{
    threads.running = thread;
    guest.cpu = &thread->cpu;
}

void contexts_prepare(void)
{
    make_running(copy_of(&(struct replay_thread){0}));
    vectors_reset(guest.cpu);
}

void contexts_start_process(int32_t tid)
{
    ARRAY_FOR_EACH(thread, &threads.all)
        if (*thread != threads.running)
            forget(*thread);
    threads.all.count = 0;
    map_free(&threads.by_tid);
    enlist(threads.running, tid);
}

struct replay_thread *contexts_running(void)
{
    return threads.running;
}

void contexts_note_call(void)
{
    const struct registers *from = &threads.running->cpu.registers;
    threads.running->call = (struct syscall){
        (int32_t)from->rax, {from->rdi, from->rsi, from->rdx, from->r10, from->r8, from->r9}};
}

bool contexts_add(int32_t tid)
{
    if (find(tid) || threads.all.count >= MOST_THREADS)
        return false;
    enlist(copy_of(threads.running), tid);
    return true;
}

static void delist(const struct replay_thread *thread)
{
    size_t index = threads.all.count - 1;
    while (threads.all.items[index] != thread)
        index--;
    threads.all.count--;
    for (; index < threads.all.count; index++)
        threads.all.items[index] = threads.all.items[index + 1];
    map_remove(&threads.by_tid, thread->tid);
}

bool contexts_remove(int32_t tid)
{
    struct replay_thread *thread = find(tid);
    if (!thread)
        return false;
    delist(thread);
    if (thread != threads.running)
        forget(thread);
    return true;
}

bool contexts_switch(int32_t tid)
{
    struct replay_thread *thread = find(tid);
    if (!thread)
        return false;
    if (find(threads.running->tid) != threads.running)
        forget(threads.running);
    make_running(thread);
    return true;
}

bool contexts_rename(int32_t tid, const char *name, size_t length)
{
    struct replay_thread *thread = find(tid);
    if (!thread || length >= sizeof(thread->name))
        return false;
    memset(thread->name, 0, sizeof(thread->name));
    memcpy(thread->name, name, length);
    return true;
}

bool set_register(struct cpu *cpu, uint64_t index, uint64_t value)
{
    if (index >= GUEST_REGISTER_COUNT || (index > GUEST_FLAGS && !is_canonical(value)))
        return false;
    cpu->registers.all[index] = index == GUEST_FLAGS ? value & GUEST_FLAG_BITS : value;
    return true;
}

void contexts_save(record_sink *sink)
{
    ARRAY_FOR_EACH(each, &threads.all) {
        const struct replay_thread *thread = *each;
        uint64_t tid = (uint32_t)thread->tid;
        struct saved_thread saved;
        struct record effect =
            saved_thread_effect(&saved, tid, &thread->cpu, &thread->call, thread->in_call);
        if (thread != threads.running)
            sink(&(struct record){RECORD_THREAD_NEW, .thread_new = {tid}});
        sink(&effect);
        sink(&(struct record){RECORD_THREAD_NAME, .thread_name = {tid}, thread->name,
                              strlen(thread->name)});
    }
}

bool contexts_restore(const struct record *effect)
{
    struct replay_thread *thread = find((int32_t)effect->thread.tid);
    struct saved_thread saved = {0};
    if (!thread || effect->size > sizeof(saved))
        return false;
    memcpy(&saved, effect->bytes, effect->size);
    delist(thread);
    enlist(thread, thread->tid);
    thread->in_call = effect->thread.in_call;
    thread->call.number = effect->thread.number;
    memcpy(thread->call.arguments, saved.arguments, sizeof(saved.arguments));
    for (size_t index = 0; index < GUEST_REGISTER_COUNT; index++)
        if (!set_register(&thread->cpu, index, saved.registers.all[index]))
            return false;
    return vectors_set(&thread->cpu, &saved.vectors, VECTORS_ALL);
}

size_t replay_thread_count(void)
{
    return threads.all.count;
}

const struct replay_thread *replay_thread(size_t index)
{
    ASSERT(index < threads.all.count);
    return threads.all.items[index];
}

const struct replay_thread *replay_running_thread(void)
{
    return threads.running;
}

const struct replay_thread *replay_thread_with_id(int32_t tid)
{
    return find(tid);
}

void replay_thread_vectors(const struct replay_thread *thread, struct vector_image *out)
{
    context_save_x87();
    vectors_get(&thread->cpu, out);
}
