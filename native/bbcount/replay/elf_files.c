#include "bbcount/replay/elf_files.h"

#include "bbcount/replay/replay.h"
#include "support/lasting.h"

struct contents {
    bool has_read_file, has_read_symbols, has_read_go_table;
    struct elf_file *file;
    struct symbols symbols;
    struct go_table go_table;
};

static struct contents *contents_of(uint32_t blob)
{
    static LASTING struct map by_blob;
    struct contents *contents = map_object(&by_blob, blob, sizeof(*contents));
    if (!TAKE(contents->has_read_file, true))
        contents->file = elf_file_from_blob(replay_log(), blob);
    return contents;
}

struct module_identity replay_identity(const struct mapping *mapping)
{
    const struct mapping *program = space_find(replay_entry());
    return (struct module_identity){mapping->blob, mapping->name,
                                    program && program->blob == mapping->blob};
}

struct elf_file *replay_elf_file(uint32_t blob)
{
    return contents_of(blob)->file;
}

struct symbols *replay_symbols(uint32_t blob)
{
    struct contents *contents = contents_of(blob);
    if (!TAKE(contents->has_read_symbols, true)) {
        symbols_add(&contents->symbols, contents->file);
        symbols_index(&contents->symbols);
    }
    return &contents->symbols;
}

const struct go_table *replay_go_table(uint32_t blob)
{
    struct contents *contents = contents_of(blob);
    if (!TAKE(contents->has_read_go_table, true))
        go_table_read(&contents->go_table, contents->file);
    return &contents->go_table;
}
