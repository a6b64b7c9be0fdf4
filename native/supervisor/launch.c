#include "supervisor/launch.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <string.h>
#include <sys/random.h>

#include "bbcount/record/core/handoff.h"
#include "support/duration.h"

#define USUAL_RUNS 1000

const char launch_help[] =
    "usage: usample record [OPTION...] [--] PROGRAM [ARG...]\n"
    "       usample record [OPTION...] -p PID\n"
    "\n"
    "Record a program and all its descendants into one file. The recording holds all\n"
    "that the program read, and its environment, secrets included.\n"
    "\n"
    "options:\n"
    "  -o, --output FILE  write FILE, replacing it (default: the program's name with\n"
    "                     .urec in the current folder, numbered if that is taken)\n"
    "  -p, --pid PID      record a running process and the children that it starts,\n"
    "                     until it ends or Ctrl-C lets it go on natively\n"
    "  --duration D       stop recording after D, as in 500ms, 10s or 2min, and let\n"
    "                     the program go on natively\n"
    "  --keep-last D|SIZE  keep only the end of the run, at least that much of it, such\n"
    "                     as 10s or 500M; a crash saves it, and so does `usample save`\n"
    "  --save-on failure  keep the file only if the program's exit status is not 0, or\n"
    "                     one of its processes crashes\n"
    "  --chaos[=SEED]     schedule threads so as to bring out races\n"
    "  --until-failure[=RUNS]  run the program until it fails, at most RUNS times\n"
    "                     (default: 1000), and keep only that run\n"
    "  --timeout D        kill a run that lasts longer than D, which is a failure\n"
    "  --portable         offer the program x86-64-v3 at most, so that other machines\n"
    "                     can replay the recording\n"
    "  --far-code         load code at high addresses, as the kernel does; slower, but\n"
    "                     it keeps bugs that truncate pointers visible\n"
    "  --guard-heap       pad heap blocks and delay their reuse, so that `usample\n"
    "                     check` sees more\n"
    "  --fresh            neither read nor write what earlier runs have kept\n"
    "  -h, --help         show this help\n"
    "\n"
    "The exit status is the program's, or 124 if the run was ended for lasting too\n"
    "long, 125 if recording failed, 126 if the program cannot be run and 127 if it\n"
    "was not found.\n";

static struct error *parse_pid(const char *text, pid_t *pid)
{
    char *rest;
    long number = strtol(text, &rest, 10);
    if (*rest || number <= 0 || number > INT_MAX)
        return error_new("--pid needs the id of a process%s%s", *text ? ", not " : "", text);
    *pid = (pid_t)number;
    return NULL;
}

static struct error *parse_duration(const char *option, const char *text, uint64_t *duration)
{
    if (!duration_parse(text, duration) || !*duration)
        return error_new("%s needs a time such as 10s%s%s", option, *text ? ", not " : "", text);
    return NULL;
}

static bool parse_whole_number(const char *text, uint64_t *number)
{
    errno = 0;
    *number = strtoull(text, NULL, 10);
    return *text && !text[strspn(text, "0123456789")] && !errno;
}

/* In these two, `text` is NULL if none was given. */

static struct error *parse_chaos(const char *text, struct launch *launch)
{
    launch->options |= OPTION_CHAOS;
    uint32_t short_seed;
    if (!text)
        launch->chaos_seed = getrandom(&short_seed, sizeof(short_seed), GRND_NONBLOCK) > 0
                                 ? short_seed
                                 : (uint32_t)getpid();
    else if (!parse_whole_number(text, &launch->chaos_seed))
        return error_new("--chaos= needs a whole number below 2^64%s%s", *text ? ", not " : "",
                         text);
    return NULL;
}

static struct error *parse_runs(const char *text, uint64_t *runs)
{
    *runs = USUAL_RUNS;
    if (text && (!parse_whole_number(text, runs) || !*runs))
        return error_new("--until-failure= needs a number of runs%s%s", *text ? ", not " : "",
                         text);
    return NULL;
}

static struct error *parse_keep_last(const char *text, struct launch *launch)
{
    struct keeping *keeping = &launch->keeping;
    launch->options |= OPTION_KEEP_LAST;
    keeping->is_size = size_parse(text, &keeping->last);
    if (!keeping->is_size && !duration_parse(text, &keeping->last))
        return error_new(
            "--keep-last needs a duration such as 10s or 2min, or a size such as 500M%s%s",
            *text ? ", not " : "", text);
    return NULL;
}

static struct error *parse_save_on(const char *text, struct keeping *keeping)
{
    keeping->needs_failure = true;
    if (strcmp(text, "failure") != 0)
        return error_new("--save-on needs the word failure%s%s", *text ? ", not " : "", text);
    return NULL;
}

static struct error *check_combination(const struct launch *launch)
{
    if (launch->pid && *launch->command)
        return error_new("give --pid or a program to run, not both");
    if (launch->pid && launch->options & OPTION_PORTABLE)
        return error_new(
            "--portable cannot go with --pid, as the process has chosen its instructions already");
    if (launch->pid && launch->options & OPTION_GUARD_HEAP)
        return error_new("--guard-heap cannot go with --pid, as the process has blocks already");
    if (launch->duration && launch->options & OPTION_GUARD_HEAP)
        return error_new("--guard-heap cannot go with --duration, as a guarded program cannot go "
                         "on natively");
    if (launch->pid && launch->rules.timeout)
        return error_new("--timeout cannot go with --pid, as it would kill a process that it did "
                         "not start; --duration ends only the recording");
    if (launch->pid && launch->runs)
        return error_new("--until-failure cannot go with --pid, as a process cannot be run again");
    if (!*launch->command && !launch->pid && !launch->wants_help)
        return error_new("record needs a program to run; see `usample record --help`");
    return NULL;
}

struct error *launch_parse(char **words, struct launch *launch)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},
        {"pid", required_argument, NULL, 'p'},
        {"duration", required_argument, NULL, 'D'},
        {"keep-last", required_argument, NULL, 'K'},
        {"save-on", required_argument, NULL, 'S'},
        {"chaos", optional_argument, NULL, 'C'},
        {"until-failure", optional_argument, NULL, 'U'},
        {"timeout", required_argument, NULL, 'T'},
        {"portable", no_argument, NULL, OPTION_PORTABLE},
        {"far-code", no_argument, NULL, OPTION_FAR_CODE},
        {"guard-heap", no_argument, NULL, OPTION_GUARD_HEAP},
        {"fresh", no_argument, NULL, 'R'},
        {"help", no_argument, NULL, 'h'},
        {"internal-failure-fd", required_argument, NULL, 'F'},  /* Only for `urecord`. */
        {"internal-followed-fd", required_argument, NULL, 'W'}, /* For `-- PROGRAM`. */
        {"internal-parked", required_argument, NULL, 'P'},      /* For `urecord` from a stop. */
        {0},
    };
    int count = 0;
    while (words[count])
        count++;
    for (int word = 1, option; (option = getopt_long(count, words, "+:o:p:h", options, NULL)) != -1;
         word = optind) {
        if (option == '?')
            return error_new("record has no option %s; see `usample record --help`", words[word]);
        if (option == 'p' || (option == ':' && optopt == 'p')) {
            TRY(parse_pid(option == 'p' ? optarg : "", &launch->pid));
            continue;
        }
        if (option == 'D' || (option == ':' && optopt == 'D')) {
            TRY(parse_duration("--duration", option == 'D' ? optarg : "", &launch->duration));
            continue;
        }
        if (option == 'T' || (option == ':' && optopt == 'T')) {
            TRY(parse_duration("--timeout", option == 'T' ? optarg : "", &launch->rules.timeout));
            continue;
        }
        if (option == 'K' || (option == ':' && optopt == 'K')) {
            TRY(parse_keep_last(option == 'K' ? optarg : "", launch));
            continue;
        }
        if (option == 'S' || (option == ':' && optopt == 'S')) {
            TRY(parse_save_on(option == 'S' ? optarg : "", &launch->keeping));
            continue;
        }
        if (option == ':' || (option == 'o' && !*optarg))
            return error_new("%s needs the name of a file", words[word]);
        if (option == 'o' && strcmp(optarg, "-") == 0)
            return error_new("the standard output is the program's; give -o the name of a file");
        if (option == 'o')
            launch->output_path = optarg;
        else if (option == 'C')
            TRY(parse_chaos(optarg, launch));
        else if (option == 'U')
            TRY(parse_runs(optarg, &launch->runs));
        else if (option == 'F')
            front_send_failures_to((int)strtol(optarg, NULL, 10));
        else if (option == 'P')
            TRY(parking_add(&launch->parking, optarg));
        else if (option == 'W')
            launch->followed_fd = optarg;
        else if (option == 'R')
            launch->is_fresh = true;
        else if (option == 'h')
            launch->wants_help = true;
        else
            launch->options |= option;
    }
    launch->command = words + optind;
    if (launch->pid || launch->duration)
        launch->options |= OPTION_LEAVES;
    return check_combination(launch);
}
