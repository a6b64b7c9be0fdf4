#include "stacks/code/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <zstd.h>

#include "bbcount/guest/layout.h"
#include "replaylog/unpacked.h"
#include "support/parallel.h"

#define PIECE_BYTES (256UL << 10)
/* ELFCOMPRESS_ZSTD, which neither glibc 2.36 nor elfutils 0.188 knows. */
#define COMPRESSED_WITH_ZSTD 2
/* Sections may claim any size. Past the first of these, their sum must be plausible. */
#define ALWAYS_PLAUSIBLE_BYTES (64UL << 20)
#define MAX_COMPRESSION_RATIO 64
/* Less than this is decompressed sooner than a thread starts. */
#define BYTES_WORTH_THREADS (256UL << 10)

typedef struct error *blob_reader(struct log *log, uint32_t blob, uint64_t offset, void *buffer,
                                  size_t size);

/* Each piece is read once, as libelf changes the headers of the sections that it decompresses. */
static bool load_with(blob_reader *read, struct elf_file *file, uint64_t offset, uint64_t size)
{
    if (offset > file->size || size > file->size - offset)
        return false;
    if (!file->log)
        return true;
    for (uint64_t at = offset - offset % PIECE_BYTES; at < offset + size; at += PIECE_BYTES) {
        uint64_t end = at;
        while (end < offset + size && !map_get(&file->loaded_pieces, end))
            end += PIECE_BYTES;
        if (end == at)
            continue;
        struct error *error = read(file->log, file->blob, file->blob_offset + at, file->image + at,
                                   MIN(end, file->size) - at);
        if (error) {
            error_free(error);
            return false;
        }
        for (; at < end; at += PIECE_BYTES)
            map_put(&file->loaded_pieces, at, true);
    }
    return true;
}

static bool load(struct elf_file *file, uint64_t offset, uint64_t size)
{
    return load_with(log_map_blob, file, offset, size);
}

static bool read_headers(struct elf_file *file)
{
    Elf64_Ehdr *header = &file->header;
    if (!load(file, 0, sizeof(*header)))
        return false;
    memcpy(header, file->image, sizeof(*header));
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64)
        return false;
    /* A program runs without section headers. When they are too many to count, they come last. */
    load(file, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
    if (header->e_shoff)
        load(file, header->e_shoff,
             header->e_shnum ? header->e_shnum * sizeof(Elf64_Shdr) : file->size - header->e_shoff);

    elf_version(EV_CURRENT);
    file->elf = elf_memory((char *)file->image, file->size);
    if (elf_kind(file->elf) != ELF_K_ELF)
        return false;
    Elf64_Phdr segment;
    for (int index = 0; index < header->e_phnum && gelf_getphdr(file->elf, index, &segment);
         index++)
        ARRAY_PUSH(&file->segments, segment);
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) == 0)
        elf_file_load_section(file, elf_getscn(file->elf, names));
    return true;
}

/* Maps the descriptor, or without one room for what `origin` has in a blob. */
static struct elf_file *open_image(int fd, struct elf_file origin)
{
    int flags = MAP_PRIVATE | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0);
    origin.image = mmap(NULL, origin.size, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (origin.image == MAP_FAILED)
        return NULL;
    struct elf_file *file = allocate(sizeof(*file));
    *file = origin;
    if (read_headers(file))
        return file;
    elf_file_close(file);
    return NULL;
}

struct elf_file *elf_file_from_blob(struct log *log, uint32_t blob)
{
    const struct log_contents *contents = log_contents(log);
    if (blob == 0 || blob > contents->blob_count)
        return NULL;
    return elf_file_from_part(log, blob, 0, contents->blobs[blob - 1].size);
}

struct elf_file *elf_file_from_part(struct log *log, uint32_t blob, uint64_t offset, uint64_t size)
{
    return open_image(
        -1, (struct elf_file){.size = size, .log = log, .blob = blob, .blob_offset = offset});
}

struct elf_file *elf_file_from_descriptor(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return NULL;
    return open_image(fd, (struct elf_file){.size = status.st_size});
}

struct elf_file *elf_file_from_path(const char *path)
{
    /* The path may come from a recording, and merely opening a device can have effects. */
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct elf_file *file = elf_file_from_descriptor(fd);
    if (file)
        file->path = format_text("%s", path);
    return file;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    munmap(file->image, file->size);
    ARRAY_FREE(&file->segments);
    map_free(&file->loaded_pieces);
    map_free(&file->contents);
    ARRAY_FREE(&file->packed);
    map_free(&file->packed_numbers);
    ARRAY_FOR_EACH(buffer, &file->buffers)
        free(*buffer);
    ARRAY_FREE(&file->buffers);
    free(file->path);
    free(file);
}

Elf64_Shdr elf_section_header(Elf_Scn *section)
{
    Elf64_Shdr header;
    return gelf_getshdr(section, &header) ? header : (Elf64_Shdr){0};
}

const char *elf_file_section_name(const struct elf_file *file, Elf_Scn *section)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return "";
    return elf_strptr(file->elf, names, elf_section_header(section).sh_name) ?: "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name)
{
    FOR_EACH_SECTION(section, file) {
        if (strcmp(elf_file_section_name(file, section), name) == 0)
            return section;
    }
    return NULL;
}

Elf_Scn *elf_file_section_at(const struct elf_file *file, uint64_t address)
{
    FOR_EACH_SECTION(section, file) {
        Elf64_Shdr header = elf_section_header(section);
        bool takes_addresses = (header.sh_flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC;
        if (takes_addresses && address - header.sh_addr < header.sh_size)
            return section;
    }
    return NULL;
}

bool elf_file_load_section(struct elf_file *file, Elf_Scn *section)
{
    Elf64_Shdr header = elf_section_header(section);
    if (header.sh_type == SHT_NULL || header.sh_type == SHT_NOBITS)
        return false;
    return load(file, header.sh_offset, header.sh_size);
}

void *elf_file_keep(struct elf_file *file, void *buffer)
{
    ARRAY_PUSH(&file->buffers, buffer);
    return buffer;
}

/* libelf has two views of a section, and libdw's versions differ in which they take. */
Elf_Data *elf_file_replace_section(struct elf_file *file, Elf_Scn *section, void *bytes,
                                   size_t size)
{
    Elf_Data *data = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);
    Elf64_Shdr header = elf_section_header(section);
    header.sh_flags &= ~(uint64_t)(SHF_COMPRESSED | SHF_GROUP);
    header.sh_size = size;
    if (!data || !raw || !gelf_update_shdr(section, &header))
        return NULL;
    data->d_buf = raw->d_buf = bytes;
    data->d_size = raw->d_size = size;
    data->d_type = raw->d_type = ELF_T_BYTE;
    map_put(&file->contents, elf_ndxscn(section), (uint64_t)data);
    return data;
}

/* libelf may not know zstd, and takes three times as long over zlib. */
static void unpack(struct packed_section *section)
{
    bool is_whole;
    if (section->method == COMPRESSED_WITH_ZSTD) {
        is_whole = ZSTD_decompress(section->bytes, section->size, section->stored,
                                   section->stored_size) == section->size;
    } else {
        struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
        is_whole = inflater && section->method == ELFCOMPRESS_ZLIB &&
                   !libdeflate_zlib_decompress(inflater, section->stored, section->stored_size,
                                               section->bytes, section->size, NULL);
        libdeflate_free_decompressor(inflater);
    }
    section->state = is_whole ? SECTION_UNPACKED : SECTION_DAMAGED;
}

/* Gives the section room for its contents, which takes no memory until they come. */
static Elf_Data *make_room(struct elf_file *file, Elf_Scn *section, const Elf64_Chdr *header)
{
    const Elf_Data *stored = elf_rawdata(section, NULL);
    void *bytes = stored && stored->d_size >= sizeof(*header) ? calloc(header->ch_size, 1) : NULL;
    if (!bytes)
        return NULL;
    struct packed_section packed = {.method = header->ch_type,
                                    .stored = (const char *)stored->d_buf + sizeof(*header),
                                    .stored_size = stored->d_size - sizeof(*header),
                                    .bytes = elf_file_keep(file, bytes),
                                    .size = header->ch_size};
    ARRAY_PUSH(&file->packed, packed);
    Elf_Data *data = elf_file_replace_section(file, section, bytes, packed.size);
    if (data)
        map_put(&file->packed_numbers, (uint64_t)bytes, file->packed.count);
    return data;
}

static struct packed_section *packed_section_of(struct elf_file *file, const Elf_Data *data)
{
    uint64_t number = data ? map_get(&file->packed_numbers, (uint64_t)data->d_buf) : 0;
    return number ? &file->packed.items[number - 1] : NULL;
}

bool elf_file_may_unpack(struct elf_file *file, uint64_t size)
{
    if (size > ALWAYS_PLAUSIBLE_BYTES + file->size * MAX_COMPRESSION_RATIO - file->unpacked_bytes)
        return false;
    file->unpacked_bytes += size;
    return true;
}

static bool is_compressed(const struct elf_file *file, Elf_Scn *section)
{
    return (elf_section_header(section).sh_flags & SHF_COMPRESSED) ||
           !strncmp(elf_file_section_name(file, section), ".zdebug_", 8);
}

static Elf_Data *start_decompressing(struct elf_file *file, Elf_Scn *section)
{
    Elf64_Chdr header;
    bool is_standard = gelf_getchdr(section, &header);
    if (!is_standard)
        header.ch_size = dwelf_scn_gnu_compressed_size(section);
    if (!elf_file_may_unpack(file, header.ch_size))
        return NULL;
    if (is_standard && elf_section_header(section).sh_type == SHT_PROGBITS)
        return make_room(file, section, &header);
    if ((is_standard ? elf_compress : elf_compress_gnu)(section, 0, 0) < 0)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    if (data)
        map_put(&file->contents, elf_ndxscn(section), (uint64_t)data);
    return data;
}

/* What was compressed may have yet to be unpacked into it. */
static Elf_Data *room_of(struct elf_file *file, Elf_Scn *section)
{
    Elf_Data *data = section ? (Elf_Data *)map_get(&file->contents, elf_ndxscn(section)) : NULL;
    if (!data && elf_file_load_section(file, section))
        data = is_compressed(file, section) ? start_decompressing(file, section)
                                            : elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

Elf_Data *elf_file_section_data(struct elf_file *file, Elf_Scn *section)
{
    Elf_Data *data = room_of(file, section);
    struct packed_section *packed = packed_section_of(file, data);
    if (packed && packed->state == SECTION_PACKED)
        unpack(packed);
    return packed && packed->state == SECTION_DAMAGED ? NULL : data;
}

bool elf_file_defer_section(struct elf_file *file, Elf_Scn *section)
{
    return !is_compressed(file, section) || room_of(file, section);
}

static int compare_largest_first(const void *left, const void *right)
{
    const struct packed_section *const *a = left, *const *b = right;
    return ((*a)->size < (*b)->size) - ((*a)->size > (*b)->size);
}

static void unpack_numbered(void *sections, size_t index)
{
    unpack(((struct packed_section **)sections)[index]);
}

void elf_file_read_sections(struct elf_file *file, Elf_Scn *const *sections, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        Elf64_Shdr header = elf_section_header(sections[index]);
        if (!map_get(&file->contents, elf_ndxscn(sections[index])))
            load_with(log_read_blob_in_parallel, file, header.sh_offset, header.sh_size);
        room_of(file, sections[index]);
    }
    ARRAY(struct packed_section *) large = {0};
    for (size_t index = 0; index < count; index++) {
        struct packed_section *packed = packed_section_of(file, room_of(file, sections[index]));
        if (packed && packed->state == SECTION_PACKED && packed->size >= BYTES_WORTH_THREADS)
            ARRAY_PUSH(&large, packed);
    }
    if (large.count)
        qsort((void *)large.items, large.count, sizeof(void *), compare_largest_first);
    run_in_parallel(unpack_numbered, (void *)large.items, large.count);
    ARRAY_FREE(&large);
}

struct symbol_table elf_file_symbol_table(struct elf_file *file, Elf_Scn *section)
{
    size_t names = elf_section_header(section).sh_link;
    if (!elf_file_load_section(file, elf_getscn(file->elf, names)))
        return (struct symbol_table){0};
    return (struct symbol_table){file->elf, elf_file_section_data(file, section), names};
}

const char *symbol_table_entry(const struct symbol_table *table, size_t index, Elf64_Sym *out)
{
    if (!gelf_getsym(table->entries, (int)index, out))
        return NULL;
    return elf_strptr(table->elf, table->names, out->st_name) ?: "";
}

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    ARRAY_FOR_EACH(segment, &file->segments) {
        if (segment->p_type == type)
            return segment;
    }
    return NULL;
}

const Elf64_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address)
{
    ARRAY_FOR_EACH(segment, &file->segments) {
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

const uint8_t *elf_file_bytes(struct elf_file *file, uint64_t offset, uint64_t size)
{
    return load(file, offset, size) ? file->image + offset : NULL;
}

const uint8_t *elf_file_bytes_at(struct elf_file *file, uint64_t address, size_t *size)
{
    const Elf64_Phdr *segment = elf_file_segment_at(file, address);
    if (!segment)
        return NULL;
    uint64_t skipped = address - segment->p_vaddr;
    if (*size > segment->p_filesz - skipped)
        *size = segment->p_filesz - skipped;
    return elf_file_bytes(file, segment->p_offset + skipped, *size);
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    ARRAY_FOR_EACH(segment, &file->segments) {
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
            *address = segment->p_vaddr + (offset - segment->p_offset);
            return true;
        }
    }
    return false;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    const Elf64_Phdr *segment = elf_file_segment_at(file, address);
    if (segment)
        *offset = segment->p_offset + (address - segment->p_vaddr);
    return segment;
}

uint64_t elf_file_base(const struct elf_file *file)
{
    const Elf64_Phdr *segment = elf_file_segment(file, PT_LOAD);
    return segment ? PAGE_DOWN(segment->p_vaddr) : 0;
}

uint64_t elf_file_tls_offset(const struct elf_file *file)
{
    const Elf64_Phdr *segment = elf_file_segment(file, PT_TLS);
    if (!segment)
        return 0;
    /* The block ends below the thread pointer, and starts aligned as it is in the file. */
    uint64_t padding = -(segment->p_vaddr + segment->p_memsz) & ((segment->p_align ?: 1) - 1);
    return segment->p_memsz + padding;
}
