/* Answers GDB's requests about one process. This is the inside of remote/stub.h. */
#pragma once

#include "remote/connection.h"
#include "remote/draft.h"
#include "remote/motion.h"
#include "remote/sysroot.h"
#include "remote/tls.h"

enum jump_state {
    JUMP_NONE,
    JUMP_ARMED,
    JUMP_MADE
};

struct target {
    const struct log_process *process;
    struct connection connection;
    struct motion motion;
    struct sysroot *sysroot;

    int32_t selected_tid; /* Whose registers GDB reads. */
    int32_t resumed_tid;  /* The only one to run backwards, or ANY_THREAD. */
    int32_t stepping_tid;
    int32_t reported_tid; /* In the latest stop. */

    enum jump_state jump_state;
    struct position jump_target;
    struct error *jump_error;

    struct draft transfer;  /* The document that GDB is reading. */
    struct draft libraries; /* As GDB last read them. */
    struct draft open_file;
    uint64_t tls_symbols[TLS_SYMBOL_COUNT];
};

/* Acts on a packet, and sends the reply. */
void answer_packet(struct target *target, const char *packet);

/* Moves as GDB asks, or makes the armed jump instead, and writes the stop reply. */
void resume_target(struct target *target, struct resumption how, bool backwards, FILE *reply);
