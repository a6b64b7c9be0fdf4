#include "stacks/names/debug_files.h"

#include <elfutils/libdwelf.h>
#include <libgen.h>
#include <stdio.h>
#include <zlib.h>

#define DEFAULT_DIRECTORIES "/usr/lib/debug"

struct build_id {
    const void *bytes;
    ssize_t size; /* Not above 0 if there is none. */
};

struct wanted {
    struct build_id id;
    GElf_Word checksum;
};

static struct build_id build_id_of(struct elf_file *file)
{
    FOR_EACH_SECTION(section, file) {
        if (elf_section_header(section).sh_type == SHT_NOTE)
            elf_file_load_section(file, section);
    }
    struct build_id id = {0};
    id.size = dwelf_elf_gnu_build_id(file->elf, &id.bytes);
    return id;
}

static bool matches(struct elf_file *file, const struct wanted *wanted)
{
    /* A debug link may have the name of the stripped module itself. */
    if (elf_section_header(elf_file_section(file, ".gnu_debuglink")).sh_type == SHT_PROGBITS &&
        !elf_file_section(file, ".debug_info"))
        return false;
    if (wanted->id.size <= 0)
        return crc32_z(0, file->image, file->size) == wanted->checksum;
    struct build_id id = build_id_of(file);
    return id.size == wanted->id.size && memcmp(id.bytes, wanted->id.bytes, id.size) == 0;
}

static struct elf_file *try_file(const char *folder, const char *name, const struct wanted *wanted)
{
    AUTO_FREE char *path = format_text("%s/%s", folder, name);
    struct elf_file *file = elf_file_from_path(path);
    if (file && matches(file, wanted))
        return file;
    elf_file_close(file);
    return NULL;
}

static struct elf_file *try_directories(const char *directories, const char *name,
                                        const struct wanted *wanted)
{
    AUTO_FREE char *list = format_text("%s", directories ?: DEFAULT_DIRECTORIES);
    struct elf_file *file = NULL;
    for (char *rest = list; rest && !file;)
        file = try_file(strsep(&rest, ":"), name, wanted);
    return file;
}

static struct elf_file *find_by_build_id(const char *directories, const struct wanted *wanted)
{
    if (wanted->id.size <= 0)
        return NULL;
    AUTO_FREE char *digits = allocate(2 * wanted->id.size + 1);
    for (ssize_t index = 0; index < wanted->id.size; index++)
        snprintf(digits + 2 * index, 3, "%02x", ((const uint8_t *)wanted->id.bytes)[index]);
    AUTO_FREE char *name = format_text(".build-id/%.2s/%s.debug", digits, digits + 2);
    return try_directories(directories, name, wanted);
}

static struct elf_file *find_by_link(struct elf_file *module, const char *path,
                                     const char *directories, struct wanted *wanted)
{
    if (!elf_file_load_section(module, elf_file_section(module, ".gnu_debuglink")))
        return NULL;
    const char *link = dwelf_elf_gnu_debuglink(module->elf, &wanted->checksum);
    if (!link)
        return NULL;
    AUTO_FREE char *copy = format_text("%s", path);
    const char *folder = dirname(copy);
    AUTO_FREE char *hidden = format_text(".debug/%s", link);
    AUTO_FREE char *mirrored = format_text("%s/%s", folder, link);
    return try_file(folder, link, wanted)
               ?: try_file(folder, hidden, wanted) ?: try_directories(directories, mirrored, wanted);
}

struct elf_file *debug_file_open(struct elf_file *module, const char *path, const char *directories)
{
    struct wanted wanted = {.id = build_id_of(module)};
    return find_by_build_id(directories, &wanted)
               ?: find_by_link(module, path, directories, &wanted);
}

bool debug_file_open_common(Dwarf *dwarf, const char *path, const char *directories,
                            struct elf_file **common)
{
    const char *name;
    struct wanted wanted = {0};
    *common = NULL;
    wanted.id.size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &wanted.id.bytes);
    if (wanted.id.size <= 0)
        return wanted.id.size == 0;
    /* A relative name starts at the real file, not at a link to it under .build-id. */
    AUTO_FREE char *real = realpath(path, NULL) ?: format_text("%s", path);
    *common = try_file(name[0] == '/' ? "" : dirname(real), name, &wanted)
                  ?: find_by_build_id(directories, &wanted);
    return *common != NULL;
}
