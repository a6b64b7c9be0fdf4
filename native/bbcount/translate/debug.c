#include "bbcount/translate/debug.h"

#include <Zydis/Zydis.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bbcount/guest/memory.h"

static struct {
    const char *listing;
    size_t cache_limit;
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
    const char *limit = value_of(environment, "USAMPLE_CACHE_BLOCKS=");
    debug.cache_limit = limit ? strtoul(limit, NULL, 10) : 0;
    debug.listing = value_of(environment, "USAMPLE_DEBUG=");
}

size_t debug_cache_limit(void)
{
    return debug.cache_limit ? debug.cache_limit : SIZE_MAX;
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

void debug_translation(const struct translation *translation)
{
    /* Opened each time, as the guest may close any descriptor. */
    FILE *out = debug.listing ? fopen(debug.listing, "ae") : NULL;
    if (!out)
        return;
    struct entry entry = translation->entry;
    fprintf(out, "fragment: pace %d, debt %d\n", (int)entry.pace, (int)entry.debt);
    disassemble(out, "  ", entry.pc, guest_pointer(entry.pc), translation->guest_size);
    disassemble(out, "      ", translation->address, translation->code, translation->size);
    fclose(out);
}
