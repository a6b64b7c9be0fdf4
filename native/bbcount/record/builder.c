#include "bbcount/record/builder.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "bbcount/record/recorder.h"
#include "bbcount/translate/cache_image.h"
#include "bbcount/translate/manifest.h"
#include "support/memory.h"

#define MOST_IMAGE_BYTES (128UL << 20)
/* The recording waits for it, and a manifest may name a file that never answers. */
#define MOST_SECONDS 10

static void limit_time(void)
{
    sigset_t none;
    sigemptyset(&none);
    signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(MOST_SECONDS);
}

int builder_run(void)
{
    prctl(PR_SET_NAME, "usample-builder");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    limit_time();
    struct error *error = recorder_prepare(0, &(struct log_process){0}, (char *[]){NULL});
    bool is_built = !error && manifest_follow(STDIN_FILENO);
    error_free(error);
    if (!is_built)
        return EXIT_FAILURE;
    return cache_image_write(STDOUT_FILENO, MOST_IMAGE_BYTES) ? EXIT_SUCCESS : EXIT_FAILURE;
}
