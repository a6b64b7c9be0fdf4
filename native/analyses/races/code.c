#include "analyses/races/code.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "analyses/races/shapes.h"
#include "analyses/variants.h"
#include "bbcount/guest/space.h"
#include "stacks/code/stubs.h"

#define OPCODE_CALL 0xe8
#define CALL_BYTES 5
#define MOST_START_INSTRUCTIONS 20

/* clang-format off */
/* The C++ library's streams, locales, guards and exceptions. */
static const char *const unseen_functions[] = {
    "_ZNS[iod]*", "_ZNKS[iod]*", "_ZSt16__ostream_insert*", "_ZNSt6locale*", "_ZNKSt6locale*",
    "_ZNSt8ios_base*", "_ZNSt9basic_ios*", "_ZNKSt9basic_ios*", "_ZNKSt5ctype*",
    "_ZNKSt7num_[gp]?t*", "_ZNKSt11__use_cache*", "_ZNSt16__numpunct_cache*", "_ZSt9???_facet*",
    "_ZSt15__try_use_facet*", "_ZNSt13basic_filebuf*",
    "_ZN9__gnu_cxx18stdio_sync_filebuf*", "__cxa_*", "__gxx_personality*",
};

static const char *const runtime_functions[] = {"GOMP_*", "gomp_*", "omp_[sut]*_lock*", "__kmp*"};

/* Which chunk of a loop a thread gets orders nothing, and nor do the unwinder's caches or the table
 * of stacks that Rust's threads enter as they begin and end. */
static const char *const muted_functions[] = {
    "GOMP_loop_[dgmnrs]*_next", "GOMP_loop_[dgmnrs]*_start", "GOMP_loop_ull_[gmnrs]*",
    "GOMP_loop_ull_dynamic_*", "GOMP_sections_next", "GOMP_sections_start", "GOMP_single_start",
    "__kmpc_dispatch_next_*", "__kmpc_dispatch_init_*", "__kmpc_single",
    "_Unwind_RaiseException", "_Unwind_Resume", "_Unwind_ForcedUnwind", "_Unwind_Backtrace",
    "_[ZR]N*3std3sys*14stack_overflow*",
};
/* clang-format on */

static struct {
    struct intervals c_library, unseen, runtime;
    struct intervals internal;    /* The loader and allocators, whose locks are their own. */
    struct intervals cxx_library; /* Its functions without symbols are unseen. */
    struct map probed;            /* A set of addresses. */
    struct map callers;           /* To 1 plus the answer of code_is_program_call. */
    bool has_c_library;
} code;

static bool is_among(const char *name, const char *const *patterns, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if (name[0] == patterns[index][0] && fnmatch(patterns[index], name, 0) == 0)
            return true;
    return false;
}

static bool is_in(const struct intervals *set, uint64_t address)
{
    return intervals_overlap(set, address, address + 1);
}

static struct intervals *set_for_library(const struct loaded_module *module)
{
    if (address_of_function(module, "__libc_start_main") ||
        (address_of_function(module, "pthread_create") &&
         address_of_function(module, "__pthread_get_minstack")))
        return &code.c_library;
    if (address_of_function(module, "_dl_allocate_tls") ||
        (address_of_function(module, "malloc") &&
         (address_of_function(module, "nallocx") || address_of_function(module, "mi_malloc"))))
        return &code.internal;
    if (address_of_function(module, "GOMP_barrier") ||
        address_of_function(module, "__kmpc_barrier"))
        return &code.runtime;
    if (address_of_function(module, "__cxa_throw") && address_of_function(module, "__cxa_demangle"))
        return &code.cxx_library;
    return address_of_function(module, "_Unwind_Find_FDE") &&
                   address_of_function(module, "__emutls_get_address")
               ? &code.unseen
               : NULL;
}

/* A linker puts the C library last, and first takes from it what starts a program. */
static void note_static_library(const struct loaded_module *module)
{
    uint64_t start = address_of_function(module, "__libc_start_main");
    uint64_t helper = address_of_function(module, "__libc_start_call_main");
    if (start > address_of_function(module, "main"))
        intervals_add(&code.c_library, helper ? MIN(start, helper) : start, module->end);
}

/* The first call that the entry point makes, which it gives the address of main. */
static uint64_t find_library_start(const struct loaded_module *module)
{
    uint64_t main = 0;
    struct decoded each = {.next = module->bias + module->file->header.e_entry};
    for (size_t count = 0; count < MOST_START_INSTRUCTIONS && shape_decode(each.next, &each);
         count++) {
        if (each.form.mnemonic == ZYDIS_MNEMONIC_CALL) {
            uint64_t start = decoded_target(&each, 0);
            return main && main < start && start < module->end ? start : 0;
        }
        main = constant_loaded_by(&each) ?: main;
    }
    return 0;
}

/* Without the names of its functions, only its loads and stores show what it orders. */
static void note_nameless_library(const struct loaded_module *module)
{
    uint64_t start = elf_file_segment(module->file, PT_INTERP) ? 0 : find_library_start(module);
    if (start && !code_is_in_c_library(start))
        intervals_add(&code.runtime, start, module->end);
}

void code_note_module(const struct loaded_module *module)
{
    struct intervals *set = module->identity.is_program ? NULL : set_for_library(module);
    if (set)
        intervals_add(set, module->start, module->end);
    if (module->identity.is_program) {
        note_static_library(module);
        note_nameless_library(module);
    }
    code.has_c_library |= code.c_library.count > 0;
}

void code_forget_module(const struct loaded_module *module)
{
    struct intervals *sets[] = {&code.c_library, &code.internal, &code.unseen, &code.runtime,
                                &code.cxx_library};
    for (size_t index = 0; index < COUNT_OF(sets); index++)
        intervals_remove(sets[index], module->start, module->end);
    map_remove_range(&code.probed, module->start, module->end, NULL);
    map_remove_range(&code.callers, module->start, module->end, NULL);
}

bool code_is_in_c_library(uint64_t address)
{
    return is_in(&code.c_library, address);
}

bool code_has_c_library(void)
{
    return code.has_c_library;
}

enum code_kind code_kind_at(uint64_t address)
{
    if (is_in(&code.runtime, address))
        return CODE_RUNTIME;
    const struct mapping *mapping = space_find(address);
    if (code_is_in_c_library(address) || is_in(&code.internal, address) ||
        is_in(&code.unseen, address) || (mapping && strcmp(mapping->name, "[vdso]") == 0))
        return CODE_UNSEEN;
    const struct loaded_module *module = loaded_module_at(address);
    const struct symbol *symbol =
        module ? symbols_at(loaded_module_symbols(module), address - module->bias) : NULL;
    if (!symbol)
        return is_in(&code.cxx_library, address) ? CODE_UNSEEN : CODE_PROGRAM;
    if (is_among(symbol->name, unseen_functions, COUNT_OF(unseen_functions)))
        return CODE_UNSEEN;
    return is_among(symbol->name, runtime_functions, COUNT_OF(runtime_functions)) ? CODE_RUNTIME
                                                                                  : CODE_PROGRAM;
}

/* After an indirect call, it is a tail call by a function that the library has called back. */
bool code_is_internal_call(struct call_frame frame)
{
    uint8_t opcode = 0;
    if (!code_is_in_c_library(frame.return_address))
        return is_in(&code.internal, frame.return_address);
    guest_read(frame.return_address - CALL_BYTES, &opcode, sizeof(opcode));
    return opcode == OPCODE_CALL;
}

bool code_is_program_call(struct call_frame frame)
{
    uint64_t known = map_get(&code.callers, frame.return_address);
    if (!known) {
        bool is_program = code_is_in_c_library(frame.return_address)
                              ? !code_is_internal_call(frame)
                              : code_kind_at(frame.return_address - 1) == CODE_PROGRAM;
        map_put(&code.callers, frame.return_address, known = 1 + is_program);
    }
    return known - 1;
}

static void probe_once(uint64_t address, probe_handler *handler, const void *context)
{
    if (!code_is_in_c_library(address) || map_get(&code.probed, address))
        return;
    map_put(&code.probed, address, true);
    probe_add(address, handler, (void *)context);
}

void code_probe_library(const struct loaded_module *module, const char *name,
                        probe_handler *handler, const void *context)
{
    if (!intervals_overlap(&code.c_library, module->start, module->end))
        return;
    size_t length = strlen(name);
    ARRAY_FOR_EACH(symbol, &loaded_module_symbols(module)->all) {
        if (symbol->name[0] != name[0] || strncmp(symbol->name, name, length) != 0 ||
            (symbol->name[length] && symbol->name[length] != '@'))
            continue;
        if (!symbol->is_indirect) {
            probe_once(module->bias + symbol->start, handler, context);
            continue;
        }
        struct variants all = variants_of(module, symbol->start);
        for (uint64_t start; (start = variants_next(module, &all));)
            probe_once(module->bias + start, handler, context);
    }
}

void code_probe_muted(const struct loaded_module *module, probe_handler *handler)
{
    ARRAY_FOR_EACH(symbol, &loaded_module_symbols(module)->all)
        if (is_among(symbol->name, muted_functions, COUNT_OF(muted_functions)) &&
            !strstr(symbol->name, "doacross") && !symbol_cold_suffix(symbol))
            probe_add(module->bias + symbol->start, handler, NULL);
}
