/* A small child of the front process that stays in its process group and does nothing but collect
 * signals. A signal that reached the witness too was sent to the whole group, by the terminal or by
 * killpg, so the program has it already. The kernel signals a group's younger members first, so the
 * witness has it before the front does. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct witness {
    pid_t pid; /* -1 if none could be started; it has then seen nothing. */
    int socket;
};

/* All signals must be blocked. */
struct witness witness_start(pid_t guest);
void witness_end(struct witness *witness);

/* Whether it got the signal since it was last asked. */
bool witness_saw(const struct witness *witness, int signal);
/* Until it is next asked, it sends the front SIGCONT if the guest is not stopped. */
void witness_wake_with_guest(const struct witness *witness);
