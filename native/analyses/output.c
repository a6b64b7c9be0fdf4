/* Sends what the program wrote to the standard output and error that it inherited. */
#include <unistd.h>

#include "analyses/analysis.h"

static bool is_quiet;

static struct error *attach(const void *options)
{
    is_quiet = ((const struct output_options *)options)->is_quiet;
    return NULL;
}

static void on_output(unsigned stream, uint64_t stamp, const void *bytes, size_t size)
{
    if (!is_quiet && analysis_selects_running())
        SEND_ROW(output, {stamp * 1000, stream == STDERR_FILENO, {bytes, size}});
}

static void finish(void)
{
    if (analysis_is_last_slice())
        SEND_ROW(end_of_listing, {true});
}

const struct analysis output_analysis = {
    .attach = attach,
    .on_output = on_output,
    .finish = finish,
    .prepare_renewal = analysis_keeps_nothing,
};
