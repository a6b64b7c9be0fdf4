#include "analyses/probes.h"

#include "analyses/analysis.h"
#include "bbcount/guest/memory.h"
#include "support/array.h"
#include "support/map.h"

struct probe {
    probe_handler *handler;
    void *context;
};

/* An address at which the guest is stopped, for probes or because calls return there. */
struct probed {
    ARRAY(struct probe) probes;
    bool stops, awaits_returns;
};

/* A call that has not returned. */
struct call {
    struct probe probe;
    uint64_t function, return_address;
    struct call *outer; /* That which made it as a tail call; or the next spare one. */
};

static struct {
    struct map probed; /* By address. */
    struct map calls;  /* By the stack pointer after the return, which is one thread's alone. */
    struct call *spare;
} probes_by_analysis[ANALYSIS_COUNT];

#define PROBES (&probes_by_analysis[analysis_current()])

struct call_frame call_frame_at(const struct registers *registers)
{
    return (struct call_frame){registers->rsp, guest_word_at(registers->rsp)};
}

uint64_t call_argument(const struct registers *registers, unsigned number)
{
    static const enum guest_register passed_in[] = {GUEST_RDI, GUEST_RSI, GUEST_RDX,
                                                    GUEST_RCX, GUEST_R8,  GUEST_R9};
    return number >= 1 && number <= COUNT_OF(passed_in) ? registers->all[passed_in[number - 1]] : 0;
}

bool is_same_frame(struct call_frame one, struct call_frame other)
{
    return one.stack_pointer == other.stack_pointer && one.return_address == other.return_address;
}

bool call_frame_is_intact(struct call_frame frame)
{
    return guest_word_at(frame.stack_pointer) == frame.return_address;
}

static struct probed *stop_at(uint64_t address)
{
    struct probed *probed = (struct probed *)map_get(&PROBES->probed, address);
    if (!probed) {
        probed = allocate(sizeof(*probed));
        map_put(&PROBES->probed, address, (uint64_t)probed);
    }
    if (!TAKE(probed->stops, true))
        replay_set_breakpoint(address, true);
    return probed;
}

void probe_add(uint64_t address, probe_handler *handler, void *context)
{
    struct probed *probed = stop_at(address);
    ARRAY_PUSH(&probed->probes, (struct probe){handler, context});
}

void probe_remove(uint64_t address)
{
    struct probed *probed = stop_at(address);
    probed->probes.count = 0;
    probed->stops = false;
    for (size_t analysis = 0; analysis < ANALYSIS_COUNT; analysis++) {
        probed = (struct probed *)map_get(&probes_by_analysis[analysis].probed, address);
        if (probed && probed->stops)
            return;
    }
    replay_set_breakpoint(address, false);
}

static void do_nothing(void *context, const struct registers *registers)
{
    (void)context;
    (void)registers;
}

/* It keeps its place, as the probes there may be running. */
void probe_drop(uint64_t address, probe_handler *handler)
{
    struct probed *probed = stop_at(address);
    bool is_needed = probed->awaits_returns;
    ARRAY_FOR_EACH(probe, &probed->probes) {
        if (probe->handler == handler)
            probe->handler = do_nothing;
        is_needed |= probe->handler != do_nothing;
    }
    if (!is_needed)
        probe_remove(address);
}

uint64_t address_of_function(const struct loaded_module *module, const char *name)
{
    const struct symbol *symbol = symbols_named(loaded_module_symbols(module), name);
    return symbol ? module->bias + symbol->start : 0;
}

void probe_function(const struct loaded_module *module, const char *name, probe_handler *handler)
{
    uint64_t address = address_of_function(module, name);
    if (address)
        probe_add(address, handler, NULL);
}

static void end_calls(struct call *call, uint64_t stack, const struct registers *registers)
{
    map_remove(&PROBES->calls, stack);
    while (call) {
        struct call ended = *call;
        call->outer = TAKE(PROBES->spare, call);
        ended.probe.handler(ended.probe.context, registers);
        call = ended.outer;
    }
}

static bool may_have_tail_called(const struct call *outer, const struct call *call)
{
    for (; outer; outer = outer->outer) {
        if (outer->return_address != call->return_address ||
            (outer->function == call->function && outer->probe.handler == call->probe.handler))
            return false;
    }
    return true;
}

void probe_return(const struct registers *registers, probe_handler *handler, void *context)
{
    struct call call = {{handler, context}, .function = registers->rip};
    if (!guest_read(registers->rsp, &call.return_address, sizeof(call.return_address)))
        return;
    uint64_t stack = registers->rsp + sizeof(call.return_address);
    call.outer = (struct call *)map_get(&PROBES->calls, stack);
    if (!may_have_tail_called(call.outer, &call))
        end_calls(TAKE(call.outer, NULL), stack, NULL);

    struct call *kept =
        PROBES->spare ? TAKE(PROBES->spare, PROBES->spare->outer) : allocate(sizeof(*kept));
    *kept = call;
    map_put(&PROBES->calls, stack, (uint64_t)kept);
    stop_at(call.return_address)->awaits_returns = true;
}

void probe_move_returns(uint64_t low, uint64_t high, uint64_t distance, probe_handler *handler,
                        void (*moved)(void *context, uint64_t distance))
{
    for (uint64_t stack = low; stack < high && PROBES->calls.count; stack += sizeof(stack)) {
        struct call *first = (struct call *)map_get(&PROBES->calls, stack);
        if (!first)
            continue;
        map_remove(&PROBES->calls, stack);
        end_calls((struct call *)map_get(&PROBES->calls, stack + distance), stack + distance, NULL);
        map_put(&PROBES->calls, stack + distance, (uint64_t)first);
        for (const struct call *call = first; call; call = call->outer) {
            if (call->probe.handler == handler)
                moved(call->probe.context, distance);
        }
    }
}

void probes_run(const struct registers *registers)
{
    const struct probed *probed = (struct probed *)map_get(&PROBES->probed, registers->rip);
    if (!probed)
        return;
    struct call *call =
        probed->awaits_returns ? (struct call *)map_get(&PROBES->calls, registers->rsp) : NULL;
    if (call && call->return_address == registers->rip)
        end_calls(call, registers->rsp, registers);
    for (size_t index = 0; index < probed->probes.count; index++)
        probed->probes.items[index].handler(probed->probes.items[index].context, registers);
}

static void drop_probed(uint64_t address, uint64_t probed)
{
    ARRAY_FREE(&((struct probed *)probed)->probes);
    free((struct probed *)probed);
    replay_set_breakpoint(address, false);
}

void probes_remove_range(uint64_t start, uint64_t end)
{
    map_remove_range(&PROBES->probed, start, end, drop_probed);
}
