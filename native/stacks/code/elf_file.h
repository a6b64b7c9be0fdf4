/* An x86-64 ELF file, from a recording or from the disk. Of a recording's file only the parts that
 * are asked for are read, so take its contents through these functions and not from libelf.
 * Addresses are those that the file was linked at. What is damaged or absent gives NULL. */
#pragma once

#include <gelf.h>

#include "replaylog/log.h"
#include "support/array.h"
#include "support/map.h"

/* A compressed section, and the room for its contents. */
struct packed_section {
    uint32_t method;
    enum {
        SECTION_PACKED,
        SECTION_UNPACKED,
        SECTION_DAMAGED
    } state;
    const void *stored;
    void *bytes;
    size_t stored_size, size;
};

struct elf_file {
    Elf *elf;
    Elf64_Ehdr header;
    ARRAY(Elf64_Phdr) segments;
    uint8_t *image;
    size_t size;
    char *path;      /* Of a file on the disk, whose image is whole. */
    struct log *log; /* Of any other. */
    uint32_t blob;
    uint64_t blob_offset;
    struct map loaded_pieces;
    struct map contents; /* By index, the data of the sections that are not as in the image. */
    ARRAY(struct packed_section) packed;
    struct map packed_numbers; /* From 1, by the address of the room. */
    uint64_t unpacked_bytes;
    ARRAY(void *) buffers;
};

struct elf_file *elf_file_from_blob(struct log *log, uint32_t blob);
/* A file that is part of a blob, and must lie inside it. */
struct elf_file *elf_file_from_part(struct log *log, uint32_t blob, uint64_t offset, uint64_t size);
/* The descriptor is not needed afterwards. */
struct elf_file *elf_file_from_descriptor(int fd);
/* Opens regular files only. */
struct elf_file *elf_file_from_path(const char *path);
void elf_file_close(struct elf_file *file);

/* Takes this much from what all the file's compressed parts together may grow to. */
bool elf_file_may_unpack(struct elf_file *file, uint64_t size);

#define FOR_EACH_SECTION(section, file) \
    for (Elf_Scn *section = NULL; (section = elf_nextscn((file)->elf, section));)

/* Zeroed if the section is NULL or its header is damaged. */
Elf64_Shdr elf_section_header(Elf_Scn *section);
/* "" if it has none. */
const char *elf_file_section_name(const struct elf_file *file, Elf_Scn *section);
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name);
Elf_Scn *elf_file_section_at(const struct elf_file *file, uint64_t address);
/* Makes the section's bytes available to libelf and libdw. */
bool elf_file_load_section(struct elf_file *file, Elf_Scn *section);
/* Decompressed, for libdw too. The section may be NULL. */
Elf_Data *elf_file_section_data(struct elf_file *file, Elf_Scn *section);
/* Does most of that work for some distinct sections, on several threads. Not in a replay. */
void elf_file_read_sections(struct elf_file *file, Elf_Scn *const *sections, size_t count);
/* Lets libdw open the file without the section being read. It must not look inside until
 * elf_file_section_data has succeeded. */
bool elf_file_defer_section(struct elf_file *file, Elf_Scn *section);
/* Gives the section other contents, for libdw too. They must outlast the file. */
Elf_Data *elf_file_replace_section(struct elf_file *file, Elf_Scn *section, void *bytes,
                                   size_t size);
/* Returns the buffer, which is freed with the file. */
void *elf_file_keep(struct elf_file *file, void *buffer);

struct symbol_table {
    Elf *elf;
    Elf_Data *entries;
    size_t names;
};

/* Empty if the section is NULL. */
struct symbol_table elf_file_symbol_table(struct elf_file *file, Elf_Scn *section);
/* Gives the symbol's name, which may be empty; NULL past the table's end. */
const char *symbol_table_entry(const struct symbol_table *table, size_t index, Elf64_Sym *out);

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);
/* The loaded segment that holds the address. */
const Elf64_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address);
/* Those at an offset in the file. */
const uint8_t *elf_file_bytes(struct elf_file *file, uint64_t offset, uint64_t size);
/* Up to `*size` bytes at an address; sets how many there are. */
const uint8_t *elf_file_bytes_at(struct elf_file *file, uint64_t address, size_t *size);
/* The address at which a byte of the file is loaded. */
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
/* The reverse. */
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
/* The address of the first loaded page. */
uint64_t elf_file_base(const struct elf_file *file);
/* How far below the thread pointer a program's own thread-local variables start. */
uint64_t elf_file_tls_offset(const struct elf_file *file);
