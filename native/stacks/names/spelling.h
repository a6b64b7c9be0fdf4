/* How names are written. Every result is a new text, to be freed. */
#pragma once

#include <stdbool.h>

bool starts_with(const char *text, const char *prefix);
/* Without a symbol version, and without what a compiler adds to a part or clone of a function:
 * `f.constprop.0.cold` gives `f`. */
char *without_suffixes(const char *symbol);
bool is_mangled(const char *symbol);
/* A C++ or Rust name without its parameters or hash; any other as it is. */
char *demangled(const char *symbol);
/* A C++ function as it is written before what is declared inside it. */
char *demangled_with_parameters(const char *symbol);
/* In any of the ways that demanglers and compilers write one. */
bool mentions_lambda(const char *name);
/* The template arguments in a name from GCC's debug information, as a demangler would write them:
 * `f<const long int*>` gives `f<long const*>`. */
char *with_canonical_types(const char *name);
/* Printable, not empty, and unable to pass for the separator or the count of a folded stack. */
char *foldable(const char *name);

/* The end of a name, if every mangled symbol that is shown by that name has it; or else NULL. */
const char *unmangled_word(const char *name);
