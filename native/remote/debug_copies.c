#include "remote/debug_copies.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "replaylog/packed.h"
#include "stacks/debug/debug_data.h"
#include "stacks/debug/elf_writer.h"

#define COPY_BYTES (8UL << 20)

struct offer {
    struct debug_data *data;
    const char *copy;
    byte_list strings; /* The new .debug_str, once a skeleton's name has changed. */
    bool splits_packages, has_package;
};

static int create(const char *path)
{
    return open(path, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static struct error *write_whole(int fd, const void *bytes, size_t size, const char *path)
{
    errno = fd < 0 ? errno : ENOSPC;
    if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
        return error_from_errno("cannot write %s", path);
    return NULL;
}

struct error *copy_from_blob(struct log *log, uint32_t blob, uint64_t offset, uint64_t size,
                             const char *path)
{
    AUTO_CLOSE int fd = create(path);
    AUTO_FREE char *buffer = reallocate(NULL, MIN(COPY_BYTES, size) + 1, 1);
    for (uint64_t done = 0; done < size; done += COPY_BYTES) {
        size_t length = MIN(COPY_BYTES, size - done);
        TRY(log_read_blob_in_parallel(log, blob, offset + done, buffer, length));
        TRY(write_whole(fd, buffer, length, path));
    }
    return NULL;
}

/* Makes a file of the disk or of a pack appear at the path, unless one is there. */
static struct error *provide(const struct elf_file *file, const char *path)
{
    if (access(path, F_OK) == 0)
        return NULL;
    if (file->path) {
        AUTO_FREE char *real = realpath(file->path, NULL);
        return real && !symlink(real, path) ? NULL : error_from_errno("cannot create %s", path);
    }
    return copy_from_blob(file->log, file->blob, file->blob_offset, file->size, path);
}

static struct error *extract(struct package *package, uint64_t id, const char *path)
{
    if (access(path, F_OK) == 0)
        return NULL;
    AUTO_CLOSE int fd = create(path);
    struct error *error = package_extract(package, id, fd);
    return error ? error_wrap(error, "cannot write %s", path) : NULL;
}

/* GDB takes the file under a skeleton's own name even if it is from another build, so the skeleton
 * gets another name. One that is not in .debug_str stays. */
static void rename_split_file(struct offer *offer, Dwarf_Die *unit, struct skeleton *skeleton,
                              const char *path)
{
    struct elf_file *file = debug_data_holder(offer->data);
    const Elf_Data *strings = debug_section_data(file, "str");
    uint64_t old = (uint64_t)dwarf_formstring(&skeleton->name);
    if (!strings || (old -= (uint64_t)strings->d_buf) >= strings->d_size)
        return;
    if (!offer->strings.count)
        ARRAY_APPEND(&offer->strings, strings->d_buf, strings->d_size);
    uint32_t offset = offer->strings.count;
    ARRAY_APPEND(&offer->strings, path, strlen(path) + 1);
    if (skeleton->name.form == DW_FORM_strp) {
        memcpy(skeleton->name.valp, &offset, sizeof(offset));
        return;
    }
    const Elf_Data *table = debug_section_data(file, "str_offsets");
    Dwarf_Word at = 0;
    dwarf_formudata(dwarf_attr(unit, DW_AT_str_offsets_base, &(Dwarf_Attribute){0}), &at);
    for (; table && at < table->d_size && table->d_size - at >= sizeof(offset);
         at += sizeof(offset)) {
        if (memcmp((char *)table->d_buf + at, &old, sizeof(offset)) == 0) {
            memcpy((char *)table->d_buf + at, &offset, sizeof(offset));
            return;
        }
    }
}

static bool is_where_gdb_looks(struct skeleton *skeleton)
{
    AUTO_FREE char *path = skeleton_path(skeleton);
    return path[0] == '/' && access(path, F_OK) == 0;
}

/* With a .dwp, GDB looks at no .dwo. */
static struct error *offer_split_files(struct offer *offer)
{
    struct debug_data *data = offer->data;
    bool is_first = true;
    FOR_EACH_UNIT(unit, data->dwarf) {
        struct skeleton skeleton;
        if (!read_skeleton(unit, &skeleton) ||
            (!TAKE(is_first, false) && !log_pack_count(data->search->log) && !data->split.shared &&
             is_where_gdb_looks(&skeleton)))
            continue;
        struct package *package = split_units_find(&data->split, &skeleton);
        if (!package)
            continue;
        bool must_extract = offer->splits_packages && package_version(package) == 5;
        if (package_has_index(package) && !must_extract) {
            AUTO_FREE char *path = format_text("%s.dwp", offer->copy);
            offer->has_package = true;
            return provide(package_file(package), path);
        }
        AUTO_FREE char *name = format_text(".%016" PRIx64 ".dwo", skeleton.id);
        AUTO_FREE char *path = path_beside(offer->copy, name);
        AUTO_FREE char *own = skeleton_path(&skeleton);
        if (own[0] == '/' && strcmp(own, package_file(package)->path ?: "") == 0)
            continue;
        TRY(must_extract ? extract(package, skeleton.id, path)
                         : provide(package_file(package), path));
        rename_split_file(offer, unit, &skeleton, path);
    }
    return NULL;
}

static void add_debug_sections(struct elf_writer *writer, struct elf_file *file)
{
    FOR_EACH_SECTION(section, file) {
        const char *name = debug_section_name(file, section);
        if (!name || !strcmp(name, "sup") || (elf_section_header(section).sh_flags & SHF_ALLOC))
            continue;
        const Elf_Data *data = elf_file_section_data(file, section);
        AUTO_FREE char *full_name = format_text(".debug_%s", name);
        if (data)
            elf_writer_add(writer, full_name, data->d_buf, data->d_size);
    }
}

/* DWARF 5's kind has no build ID, by which GDB would know it. */
static struct error *write_common_file(struct debug_data *data, const char *path)
{
    AUTO_CLOSE int fd = create(path);
    struct elf_writer writer = {.fd = fd};
    add_debug_sections(&writer, data->common.file);
    byte_list note = {0};
    Elf64_Nhdr header = {sizeof(ELF_NOTE_GNU), data->common_id.size, NT_GNU_BUILD_ID};
    ARRAY_APPEND(&note, &header, sizeof(header));
    ARRAY_APPEND(&note, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU));
    ARRAY_APPEND(&note, data->common_id.bytes, data->common_id.size);
    ARRAY_APPEND(&note, "\0\0", -note.count % sizeof(Elf64_Word));
    Elf64_Shdr section = {.sh_type = SHT_NOTE, .sh_size = note.count, .sh_addralign = 4};
    section.sh_offset = elf_writer_append(&writer, note.items, note.count);
    elf_writer_list(&writer, ".note.gnu.build-id", section);
    ARRAY_FREE(&note);
    return elf_writer_finish(&writer, NULL);
}

static void add_common_link(struct elf_writer *writer, struct build_id id, const char *path)
{
    byte_list link = {0};
    ARRAY_APPEND(&link, path, strlen(path) + 1);
    ARRAY_APPEND(&link, id.bytes, id.size);
    elf_writer_add(writer, ".gnu_debugaltlink", link.items, link.count);
    ARRAY_FREE(&link);
}

/* Returns its index, or 0. */
static size_t copy_section(struct elf_writer *writer, struct elf_file *file, Elf_Scn *section,
                           size_t link)
{
    const Elf_Data *data = elf_file_section_data(file, section);
    if (!data)
        return 0;
    Elf64_Shdr header = elf_section_header(section);
    header.sh_offset = elf_writer_append(writer, data->d_buf, data->d_size);
    header.sh_link = link;
    return elf_writer_list(writer, elf_file_section_name(file, section), header);
}

/* Stripping keeps the indexes of the sections that symbols are in. */
static void add_indexes(struct elf_writer *writer, struct elf_file *separate,
                        const struct elf_file *module)
{
    Elf_Scn *symbols = elf_file_section(separate, ".symtab");
    if (symbols && !elf_file_section(module, ".symtab")) {
        Elf_Scn *names = elf_getscn(separate->elf, elf_section_header(symbols).sh_link);
        copy_section(writer, separate, symbols, copy_section(writer, separate, names, 0));
    }
    if (!elf_file_section(module, ".gdb_index"))
        copy_section(writer, separate, elf_file_section(separate, ".gdb_index"), 0);
}

/* The module's other sections keep their indexes. */
static void keep_other_sections(struct elf_writer *writer, struct debug_data *data)
{
    FOR_EACH_SECTION(section, data->module) {
        Elf64_Shdr header = elf_section_header(section);
        const char *name = elf_file_section_name(data->module, section);
        const char *debug_name = debug_section_name(data->module, section);
        bool is_replaced = debug_name ? debug_section(debug_data_holder(data), debug_name) != NULL
                                      : strncmp(name, ".gnu_debug", 10) == 0;
        if (is_replaced && !(header.sh_flags & SHF_ALLOC))
            elf_writer_list(writer, "", (Elf64_Shdr){0});
        else
            elf_writer_list(writer, name, header);
    }
}

static struct error *rewrite_copy(struct offer *offer)
{
    struct debug_data *data = offer->data;
    struct elf_file *holder = debug_data_holder(data);
    AUTO_FREE char *common = path_beside(offer->copy, ".common");
    if (data->common.file)
        TRY(debug_section(holder, "sup") ? write_common_file(data, common)
                                         : provide(data->common.file, common));
    if (offer->strings.count)
        elf_file_replace_section(holder, debug_section(holder, "str"), offer->strings.items,
                                 offer->strings.count);
    AUTO_CLOSE int fd = open(offer->copy, O_WRONLY | O_CLOEXEC);
    struct elf_writer writer = {.fd = fd};
    keep_other_sections(&writer, data);
    add_debug_sections(&writer, holder);
    if (data->common.file)
        add_common_link(&writer, data->common_id, common);
    if (data->separate.file)
        add_indexes(&writer, data->separate.file, data->module);
    struct error *error = elf_writer_finish(&writer, &data->module->header);
    return error ? error_wrap(error, "cannot write %s", offer->copy) : NULL;
}

/* GDB follows a debug link into `.debug` beside the copy, so that leads to where the file is. */
static void link_separate_file(const struct elf_file *file, const char *copy)
{
    AUTO_FREE char *link = path_beside(copy, ".debug");
    AUTO_FREE char *folder = path_beside(file->path, ".");
    AUTO_FREE char *place = realpath(folder, NULL);
    /* Without the link GDB only lacks this file's names. */
    (void)!symlink(place ?: folder, link);
}

static struct error *make_offer(struct offer *offer)
{
    struct debug_data *data = offer->data;
    struct elf_file *holder = debug_data_holder(data), *separate = data->separate.file;
    bool must_rewrite = (separate && !separate->path) || debug_section(holder, "sup") ||
                        (elf_file_section(holder, ".gnu_debugaltlink") && !separate);
    /* Every file with skeletons has this section. */
    if (must_rewrite || debug_section(holder, "addr"))
        debug_data_read(data);
    TRY(offer_split_files(offer));
    must_rewrite |= offer->strings.count || (separate && offer->has_package);
    if (must_rewrite && (data->dwarf || (separate && !debug_section(holder, "info"))))
        return rewrite_copy(offer);
    if (separate && separate->path)
        link_separate_file(separate, offer->copy);
    return NULL;
}

struct error *offer_debug_information(struct debug_search *search, bool splits_packages,
                                      uint32_t blob, const char *path, const char *copy)
{
    AUTO_FREE char *record = path_beside(copy, ".path");
    AUTO_CLOSE int fd = create(record);
    TRY(write_whole(fd, path, strlen(path), record));
    struct elf_file *module = elf_file_from_blob(search->log, blob);
    if (!module)
        return NULL;
    struct offer offer = {.data = debug_data_find(search, module, path),
                          .copy = copy,
                          .splits_packages = splits_packages};
    struct error *error = make_offer(&offer);
    debug_data_close(offer.data);
    elf_file_close(module);
    ARRAY_FREE(&offer.strings);
    return error;
}
