/* What a controller and a replay say to each other, in packets on a SOCK_SEQPACKET socket.
 *
 * The controller sends one request at a time. The replay answers with any number of other replies,
 * then one REPLY_DONE or REPLY_FAILED. Both ends come from one build, so nothing is versioned. */
#pragma once

#include "server/replies.h"

/* The descriptors that usample-replay starts with. */
enum {
    SERVER_SOCKET = 3,
    SERVER_LOG,
    SERVER_LIFELINE, /* See server/keeper.h. */
    SERVER_FIRST_UNUSED
};

/* Makes usample-replay a fork server: see server/fork_server.h. */
#define FORK_SERVER_ARGUMENT "fork-server"

/* Where a replay keeps the index while it reads a state. */
#define SERVER_INDEX 15

/* For debugging the engine: a replay then has no seccomp filter, and the controller's stderr. */
#define UNCONFINED_VARIABLE "USAMPLE_UNCONFINED"

/* clang-format off */
#define REQUEST_LIST(X) \
    /* kind         member          its REPLY_DATA */ \
    X(BEGIN,        begin)       \
    X(ENTER_CHILD,  enter_child) \
    X(RESTORE,      restore)     /* Comes with the index. Its payload is a struct index_entry. */ \
    X(RUN_TO,       run_to)      \
    X(RUN_FOR,      run_for)     /* It may stop at a time that has yet to be checked. */ \
    X(SAVE_CHANGES, save_changes) /* See server/state_parts.h. */ \
    X(PART,         part)        /* Its payload goes before that of the next request. */ \
    X(ATTACH,       attach)      /* Its payload is the analysis's options. */ \
    X(ANALYSE,      analyse)     /* The rows that the analyses send. */ \
    X(SEARCH,       search)      /* A struct finding. Its payload is the search. */ \
    X(CHECK,        check)       \
    X(WRITE_MEMORY, write_memory) \
    X(SET_THREAD,   set_thread)  /* Its payload is a struct throwaway_registers. */ \
    X(CALL,         call)        /* A struct throwaway_result. */ \
    X(READ_MEMORY,  read_memory) /* The bytes that are mapped. */ \
    X(THREADS,      threads)     /* A struct client_thread for each. */ \
    X(VECTORS,      vectors)     /* A struct vector_image. */ \
    X(MAPPINGS,     mappings)    /* A struct mapping for each, and its name with a null byte. */ \
    X(AUXV,         auxv)        /* The auxiliary vector. */ \
    X(PYTHON_FRAMES, python_frames) /* See server/python_frames.h. */ \
    X(RENEW,        renew)       /* See server/renewal.h. BEGIN can follow, unless it fails. */ \
    /* Comes with a socket, on which the copy answers this request too. */ \
    X(FORK,         fork)
/* clang-format on */

enum replay_request_kind {
#define REQUEST_KIND(kind, member) REQUEST_##kind,
    REQUEST_LIST(REQUEST_KIND)
#undef REQUEST_KIND
    /* Stops the request that is under way, if any. It has no answer of its own. */
    REQUEST_INTERRUPT,
    /* Follows each REPLY_QUESTION, with the next part of the answer once the question is whole. */
    REQUEST_ANSWER,
};

/* The rest of the packet is its payload. */
struct replay_request {
    enum replay_request_kind kind;
    struct checked checked; /* What is known of the process that the replay is in. */
    uint64_t log_size;      /* As the controller has it, as is the next. */
    bool log_is_growing;
    union {
        struct {
            uint32_t id;
            uint64_t blocks; /* As the controller has them: see log_shorten. */
        } process;
        int32_t tid;
        uint32_t analysis;
        bool is_last_part;
        struct position target;
        struct {
            uint64_t microseconds; /* Of processor time. */
            uint64_t end;          /* The time at which it stops in any case. */
        } stretch;
        struct throwaway_call call;
        struct analysis_range range;
        struct {
            uint64_t address, size;
        } memory;
    };
};

enum reply_kind {
    REPLY_DATA,     /* Without a payload it only reports progress. */
    REPLY_QUESTION, /* A part of one, or nothing to get more of the answer. `outcome` is 1 while
                       more of the question follows. */
    REPLY_FRAMES_QUESTION,  /* The same for the .debug_frame in a module_file's debug file. */
    REPLY_SYMBOLS_QUESTION, /* The same for the symbols in that. */
    REPLY_SCOUT_WANTED,     /* See server/scout.h. Its REQUEST_ANSWER comes with a socket. */
    REPLY_SCOUT_STARTED,    /* Its REQUEST_ANSWER comes when the scout has answered on that. */
    REPLY_LOG_WANTED,       /* A struct log_wish. Its REQUEST_ANSWER comes as log_waiter says. */
    REPLY_DONE,             /* `outcome` is an enum replay_stop. */
    REPLY_FAILED,           /* `outcome` is an enum error_kind, and the payload its message. */
};

struct log_wish {
    uint64_t process, growth; /* As in log_growth. */
};

/* The payload is the rest of the packet. In REPLY_DATA only the state's time is valid. */
struct reply {
    uint32_t kind, outcome;
    struct client_state state;
    uint64_t checked_time;     /* As in struct checked. These two are for the last reply. */
    uint64_t is_at_last_check; /* See replay_is_at_last_check. */
};

#define REQUEST_MAX_PAYLOAD (32UL << 10)
#define REPLY_MAX_PAYLOAD (64UL << 10)
