#include "remote/answers.h"

#include <string.h>
#include <sys/param.h>

#include "remote/documents.h"
#include "remote/registers.h"
#include "support/printable.h"

/* Escapes and hexadecimal can double a reply's data. */
#define MAX_DATA_BYTES (PACKET_MAX_BYTES / 2 - 32)
#define OPEN_FILE_NUMBER 1
#define NO_SUCH_FILE "F-1,2"

/* An answer that fails has its reply replaced by the error. */
#define ANSWER(name)                                                                          \
    static struct error *answer_##name(struct target *target __attribute__((unused)),         \
                                       const struct request *request __attribute__((unused)), \
                                       FILE *reply __attribute__((unused)))

static struct client *client_of(const struct target *target)
{
    return timeline_client(target->motion.timeline);
}

static const struct client_state *state_of(const struct target *target)
{
    return timeline_state(target->motion.timeline);
}

static struct error *say(FILE *reply, const char *text)
{
    fputs(text, reply);
    return NULL;
}

ANSWER(features)
{
    fprintf(reply,
            "PacketSize=%x;QStartNoAckMode+;multiprocess+;swbreak+;vContSupported+;ReverseStep+;"
            "ReverseContinue+;qXfer:features:read+;qXfer:auxv:read+;qXfer:threads:read+;"
            "qXfer:libraries-svr4:read+",
            PACKET_MAX_BYTES);
    return NULL;
}

ANSWER(stop_acks)
{
    target->connection.acknowledges = false;
    return say(reply, "OK");
}

ANSWER(attached)
{
    return say(reply, "0");
}

ANSWER(farewell)
{
    return say(reply, "OK");
}

ANSWER(write)
{
    return error_new("a recording cannot be changed");
}

ANSWER(read_memory)
{
    char bytes[MAX_DATA_BYTES];
    size_t size = 0;
    error_free(client_read_memory(client_of(target), request->numbers[0], bytes,
                                  MIN(request->numbers[1], sizeof(bytes)), &size));
    /* Here GDB 13 would take an error with a text for data. */
    if (!size)
        return say(reply, "E01");
    write_hex(reply, bytes, size);
    return NULL;
}

/* Threads */

/* The thread of the latest stop may not exist after its step or a jump. GDB still needs registers
 * for it, and gets those of the running thread. */
static struct error *find_thread(const struct target *target, int32_t tid,
                                 struct client_thread *out)
{
    AUTO_FREE struct client_thread *threads = NULL;
    size_t count;
    TRY(client_threads(client_of(target), &threads, &count));
    const struct client_thread *found = NULL;
    for (const struct client_thread *thread = threads; thread < threads + count; thread++) {
        bool stands_in =
            tid == target->reported_tid && thread->tid == state_of(target)->running_tid;
        if (thread->tid == tid || (stands_in && !found))
            found = thread;
    }
    if (!found)
        return error_new("thread %d does not exist at this time", tid);
    *out = *found;
    return NULL;
}

ANSWER(select_thread)
{
    target->selected_tid = request->tid == ANY_THREAD ? target->reported_tid : request->tid;
    return say(reply, "OK");
}

ANSWER(thread_alive)
{
    struct client_thread thread;
    TRY(find_thread(target, request->tid, &thread));
    return say(reply, "OK");
}

ANSWER(current_thread)
{
    fprintf(reply, "QCp%x.%x", target->process->pid, target->reported_tid);
    return NULL;
}

ANSWER(read_registers)
{
    struct client_thread thread;
    struct vector_image vectors;
    TRY(find_thread(target, target->selected_tid, &thread));
    TRY(client_vectors(client_of(target), thread.tid, &vectors));
    registers_write(reply, state_of(target)->vector_components, &thread.registers, &vectors);
    return NULL;
}

/* Thread-local variables */

static struct error *ask_for_symbol(FILE *reply, size_t index)
{
    if (index >= TLS_SYMBOL_COUNT)
        return say(reply, "OK");
    fputs("qSymbol:", reply);
    write_hex(reply, tls_symbol_names[index], strlen(tls_symbol_names[index]));
    return NULL;
}

ANSWER(symbols_ready)
{
    return ask_for_symbol(reply, 0);
}

ANSWER(symbol_lookup)
{
    for (size_t i = 0; i < TLS_SYMBOL_COUNT; i++) {
        if (strcmp(request->text, tls_symbol_names[i]) == 0) {
            target->tls_symbols[i] = request->numbers[0];
            return ask_for_symbol(reply, i + 1);
        }
    }
    return say(reply, "OK");
}

ANSWER(thread_local)
{
    uint64_t offset = request->numbers[0], library = request->numbers[1];
    struct client_thread thread;
    TRY(find_thread(target, request->tid, &thread));
    uint64_t pointer = thread.registers.fs_base;
    uint64_t block = pointer - sysroot_program_tls_offset(target->sysroot);
    if (!pointer || (library && !tls_find_block(client_of(target), target->tls_symbols, pointer,
                                                library, &block)))
        return error_new("the thread does not have these variables yet");
    fprintf(reply, "%lx", block + offset);
    return NULL;
}

/* Running */

ANSWER(last_stop)
{
    fprintf(reply, "T05thread:p%x.%x;", target->process->pid, target->reported_tid);
    return NULL;
}

ANSWER(resume_actions)
{
    return say(reply, "vCont;c;C;s;S;r");
}

ANSWER(resume)
{
    resume_target(target, request->resumption, false, reply);
    return NULL;
}

ANSWER(select_resumed)
{
    target->resumed_tid = request->tid;
    return say(reply, "OK");
}

static struct error *resume_backwards(struct target *target, bool step, FILE *reply)
{
    int32_t tid = target->resumed_tid;
    resume_target(target, (struct resumption){.step = step, .tid = tid, .alone = tid != ANY_THREAD},
                  true, reply);
    return NULL;
}

ANSWER(step_back)
{
    return resume_backwards(target, true, reply);
}

ANSWER(continue_back)
{
    return resume_backwards(target, false, reply);
}

ANSWER(insert_breakpoint)
{
    map_put(&target->motion.breakpoints, request->numbers[0], true);
    return say(reply, "OK");
}

ANSWER(remove_breakpoint)
{
    map_remove(&target->motion.breakpoints, request->numbers[0]);
    return say(reply, "OK");
}

/* Documents */

static size_t piece_size(const struct draft *document, uint64_t offset, uint64_t wanted)
{
    return offset < document->size ? MIN(MIN(wanted, MAX_DATA_BYTES), document->size - offset) : 0;
}

/* The document is written when GDB asks for its first piece. */
static struct error *transfer(struct target *target, const struct request *request, FILE *reply,
                              struct draft *document,
                              struct error *(*write)(struct target *, FILE *))
{
    uint64_t offset = request->numbers[0];
    if (offset == 0) {
        AUTO_STREAM FILE *stream = draft_begin(document);
        TRY(write(target, stream));
    }
    size_t size = piece_size(document, offset, request->numbers[1]);
    fputc(offset + size < document->size ? 'm' : 'l', reply);
    if (size)
        fwrite(document->bytes + offset, size, 1, reply);
    return NULL;
}

static struct error *write_threads(struct target *target, FILE *out)
{
    return document_threads(out, client_of(target), target->process->pid, target->reported_tid);
}

ANSWER(threads)
{
    return transfer(target, request, reply, &target->transfer, write_threads);
}

static struct error *write_libraries(struct target *target, FILE *out)
{
    return sysroot_list_libraries(target->sysroot, client_of(target), out);
}

ANSWER(libraries)
{
    return transfer(target, request, reply, &target->libraries, write_libraries);
}

static struct error *write_auxv(struct target *target, FILE *out)
{
    AUTO_FREE void *auxv = NULL;
    size_t size;
    TRY(client_auxv(client_of(target), &auxv, &size));
    fwrite(auxv, size, 1, out);
    return NULL;
}

ANSWER(auxv)
{
    return transfer(target, request, reply, &target->transfer, write_auxv);
}

static struct error *write_description(struct target *target, FILE *out)
{
    registers_describe(out, state_of(target)->vector_components);
    return NULL;
}

ANSWER(description)
{
    return transfer(target, request, reply, &target->transfer, write_description);
}

/* Files: the few in /proc that GDB reads, one at a time. No real file is ever opened. */

static bool is_process_file(const char *path, const char *name)
{
    return strncmp(path, "/proc/", strlen("/proc/")) == 0 && strcmp(basename(path), name) == 0;
}

ANSWER(open_file)
{
    AUTO_STREAM FILE *stream = draft_begin(&target->open_file);
    if (is_process_file(request->text, "maps"))
        TRY(document_mappings(stream, client_of(target)));
    else if (is_process_file(request->text, "cmdline"))
        document_command(stream, target->process);
    else
        return say(reply, NO_SUCH_FILE);
    fprintf(reply, "F%x", OPEN_FILE_NUMBER);
    return NULL;
}

ANSWER(read_file)
{
    uint64_t offset = request->numbers[2];
    size_t size = piece_size(&target->open_file, offset, request->numbers[1]);
    fprintf(reply, "F%zx;", size);
    if (size)
        fwrite(target->open_file.bytes + offset, size, 1, reply);
    return NULL;
}

ANSWER(close_file)
{
    return say(reply, "F0");
}

ANSWER(read_link)
{
    bool is_executable = is_process_file(request->text, "exe");
    AUTO_FREE char *path =
        printable_copy(is_executable ? target->process->executable : "(not recorded)");
    fprintf(reply, "F%zx;%s", strlen(path), path);
    return NULL;
}

ANSWER(unknown)
{
    return NULL;
}

void answer_packet(struct target *target, const char *packet)
{
    static __typeof__(answer_unknown) *const answers[] = {
#define REQUEST_ANSWER(kind, name, pattern) answer_##name,
        REQUEST_LIST(REQUEST_ANSWER) answer_unknown
#undef REQUEST_ANSWER
    };
    struct request request;
    request_parse(packet, &request);

    AUTO_DRAFT struct draft reply = {0};
    FILE *stream = draft_begin(&reply);
    struct error *error = answers[request.kind](target, &request, stream);
    fclose(stream);
    if (error) {
        AUTO_STREAM FILE *replacement = draft_begin(&reply);
        fprintf(replacement, "E.%s", error->message);
        error_free(error);
    }
    connection_send(&target->connection, reply.bytes, reply.size);
}
