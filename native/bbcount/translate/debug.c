#include "bbcount/translate/debug.h"

#include <Zydis/Zydis.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bbcount/guest/memory.h"
#include "bbcount/translate/context.h"
#include "bbcount/translate/machine.h"
#include "support/lasting.h"
#include "support/memory.h"

static LASTING struct {
    const char *listing;
    size_t settings[DEBUG_SETTING_COUNT];
} debug;

static const char *value_of(char *const *environment, const char *prefix)
{
    for (; *environment; environment++)
        if (strncmp(*environment, prefix, strlen(prefix)) == 0)
            return *environment + strlen(prefix);
    return NULL;
}

void debug_configure(char *const *environment)
{
    static const char *const prefixes[] = {
        "USAMPLE_CACHE_BLOCKS=", "USAMPLE_COLD_BLOCKS=",  "USAMPLE_SHARE_BLOCKS=",
        "USAMPLE_PAIR_BLOCKS=",  "USAMPLE_LEAVE_BLOCKS=", "USAMPLE_PERF_MAP=",
        "USAMPLE_NO_TICKS=",     "USAMPLE_TICK_NS="};
    for (size_t i = 0; i < DEBUG_SETTING_COUNT; i++) {
        const char *value = value_of(environment, prefixes[i]);
        debug.settings[i] = value ? strtoul(value, NULL, 10) : 0;
    }
    debug.listing = value_of(environment, "USAMPLE_DEBUG=");
}

size_t debug_setting(enum debug_setting setting, size_t usual)
{
    return debug.settings[setting] ? debug.settings[setting] : usual;
}

static void disassemble(FILE *out, const char *indent, uint64_t address, const uint8_t *bytes,
                        size_t size)
{
    ZydisDisassembledInstruction line;
    for (size_t done = 0; done < size; done += line.info.length) {
        if (!ZYAN_SUCCESS(ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, address + done,
                                                bytes + done, size - done, &line)))
            return;
        fprintf(out, "%s%" PRIx64 "  %s\n", indent, address + done, line.text);
    }
}

/* The files are opened each time, as the guest may close any descriptor. */

static void name_for_perf(const struct translation *translation)
{
    context_use_engine();
    char path[32];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    const struct fragment_spec *spec = &translation->spec;
    if (fd >= 0)
        dprintf(fd, "%" PRIx32 " %x %s %#" PRIx64 "\n", spec->address, translation->size,
                spec->address >= HOT_CODE_START ? "hot" : "cold", (uint64_t)spec->entry.pc);
}

static void add_to_listing(const struct translation *translation)
{
    context_use_engine();
    AUTO_CLOSE int fd = open(debug.listing, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "a");
    if (!out)
        return;
    fd = -1;
    struct entry entry = translation->spec.entry;
    fprintf(out, "fragment: mode %d, debt %d\n", (int)entry.mode, (int)entry.debt);
    disassemble(out, "  ", entry.pc, guest_pointer(entry.pc), translation->guest_size);
    disassemble(out, "      ", translation->spec.address, translation->code, translation->size);
    fclose(out);
}

void debug_translation(const struct translation *translation)
{
    if (debug.settings[DEBUG_PERF_MAP])
        name_for_perf(translation);
    if (debug.listing)
        add_to_listing(translation);
}
