/* The source files that a module was compiled from, and what its debug information says of their
 * text, by which a file can be told from a later version. */
#pragma once

#include "stacks/code/go_table.h"
#include "stacks/debug/debug_data.h"
#include "stacks/names/lines.h"

/* It lasts as long as the call that it is given to. */
struct compiled_source {
    const char *path;    /* As frames have it. */
    const char *written; /* As the compiler wrote it, after the folder that it ran in. */
    const uint8_t *md5;  /* Or NULL: GCC gives none. */
    Dwarf_Off unit;      /* The first that uses it. */
};

typedef void source_visitor(void *context, const struct compiled_source *source);

/* Visits each once. With a base name it visits only files of that name, and of a header only the
 * first, so that few line tables are read. */
void visit_sources(struct debug_data *data, const char *base_name, source_visitor *visit,
                   void *context);
/* Those in the table of Go's runtime, which a program without DWARF still has. */
void visit_go_sources(const struct go_table *table, source_visitor *visit, void *context);

/* Gets the place of a function, variable or parameter in its source. `column` may be 0. */
typedef void declaration_visitor(void *context, struct source_line place, unsigned column,
                                 const char *name);

void visit_declarations(struct debug_data *data, Dwarf_Off unit, declaration_visitor *visit,
                        void *context);
