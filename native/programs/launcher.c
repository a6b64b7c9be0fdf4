/* bin/usample. It is static and small so that `record` leaves the environment and the signal
 * dispositions as it found them; every other command is Python's. */
#include <libgen.h>
#include <string.h>

#include "supervisor/command.h"
#include "supervisor/front.h"
#include "supervisor/program.h"
#include "support/memory.h"

int main(int count, char **words)
{
    bool is_record = count > 1 && strcmp(words[1], "record") == 0;
    int failure = is_record ? EXIT_RECORD_FAILED : EXIT_FAILURE;
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return front_fail(error_from_errno("cannot find its own files through /proc"), failure);
    AUTO_FREE char *program = format_text("%s/lib/usample/usample-%s", dirname(dirname(self)),
                                          is_record ? "engine" : "python");
    if (is_record)
        return record_command(words + 1, program);
    execv(program, words);
    return front_fail(error_from_errno("cannot start %s", program), failure);
}
