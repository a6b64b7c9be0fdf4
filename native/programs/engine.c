/* usample-engine: becomes the recorded program. `usample record` and the engine itself start it. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "bbcount/guest/own_place.h"
#include "bbcount/record/adoption/helper.h"
#include "bbcount/record/adoption/plan.h"
#include "bbcount/record/builder.h"
#include "bbcount/record/core/journal.h"
#include "bbcount/record/recorder.h"

#define EXIT_CANNOT_RECORD 125

/* It has no path that it can count on: see record/exec.c. */
static void start_again(char **arguments, char **environment)
{
    struct handoff handoff;
    if (!handoff_unpack(environment + 1, &handoff))
        return;
    for (int in_memory = false; in_memory <= true; in_memory++) {
        AUTO_CLOSE int engine =
            feed_open_engine(&(struct feed){.socket = handoff.socket}, in_memory);
        syscall(SYS_execveat, engine, "", arguments, environment, AT_EMPTY_PATH);
    }
}

int main(int count, char **arguments, char **environment)
{
    (void)count;
    if (adoption_plan)
        helper_run();
    if (*environment && strcmp(*environment, BUILDER_VARIABLE) == 0)
        return builder_run();
    struct handoff handoff;
    if (!handoff_unpack(own_place_settle(arguments, environment, start_again), &handoff)) {
        fputs("usample: this program is part of `usample record`; run that\n", stderr);
        return EXIT_CANNOT_RECORD;
    }
    struct error *error = recorder_start(&handoff, arguments);
    error = error_wrap(error, "cannot start %s", handoff.filename);
    if (journal_feed()->ring)
        feed_abandon(journal_feed(), error->message);
    else
        fprintf(stderr, "usample: %s\n", error->message);
    error_free(error);
    return EXIT_CANNOT_RECORD;
}
