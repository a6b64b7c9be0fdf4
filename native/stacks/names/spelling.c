#include "stacks/names/spelling.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <string.h>

#include "support/array.h"
#include "support/printable.h"

#define DIGITS "0123456789"

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool starts_clone_suffix(const char *dot)
{
    static const char *const words[] = {
        "cold",       "part",   "isra", "constprop", "clone",       "lto_priv",
        "localalias", "__uniq", "llvm", "__part",    "specialized", "argprom",
    };
    size_t length = strcspn(dot + 1, ".");
    for (size_t index = 0; index < COUNT_OF(words); index++) {
        if (strlen(words[index]) == length && starts_with(dot + 1, words[index]))
            return true;
    }
    return false;
}

char *without_suffixes(const char *symbol)
{
    char *name = format_text("%s", symbol);
    name[strcspn(name, "@")] = '\0';
    /* A Rust name may have two dots for `::`. */
    for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        if (dot > name && dot[-1] != '.' && starts_clone_suffix(dot)) {
            *dot = '\0';
            break;
        }
    }
    /* A number alone tells static or nested functions of one name apart. */
    char *dot = strchr(name, '.');
    if (dot && dot > name && dot[1] && !dot[1 + strspn(dot + 1, DIGITS)])
        *dot = '\0';
    return name;
}

bool is_mangled(const char *symbol)
{
    return starts_with(symbol, "_Z") || starts_with(symbol, "_R");
}

char *demangled(const char *symbol)
{
    /* An old Rust name is valid C++ too. VERBOSE spells out std::string as GDB does, but would keep
     * Rust's hashes. */
    char *name = NULL;
    if (is_mangled(symbol))
        name = rust_demangle(symbol, DMGL_NO_OPTS)
                   ?: cplus_demangle_v3(symbol, DMGL_ANSI | DMGL_VERBOSE);
    return name ?: format_text("%s", symbol);
}

char *demangled_with_parameters(const char *symbol)
{
    return cplus_demangle_v3(symbol, DMGL_ANSI | DMGL_VERBOSE | DMGL_PARAMS | DMGL_RET_DROP)
               ?: format_text("%s", symbol);
}

bool mentions_lambda(const char *name)
{
    return strstr(name, "{lambda") || strstr(name, "::$_") || strstr(name, "<lambda") ||
           strstr(name, "(lambda at ");
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* The end of a type's name, before any `*`, `&` or parameter list. */
static const char *end_of_type_name(const char *type)
{
    static const char anonymous[] = "(anonymous namespace)";
    const char *end = type;
    for (int depth = 0;
         *end && (depth > 0 || !strchr(",>*&()[", *end) || starts_with(end, anonymous));) {
        depth += (*end == '<') - (*end == '>');
        end += starts_with(end, anonymous) ? strlen(anonymous) : 1;
    }
    while (end > type && end[-1] == ' ')
        end--;
    return end;
}

static void move_const_after_types(char *name)
{
    static const char before[] = "const ", after[] = " const";
    size_t size = sizeof(before) - 1;
    for (char *word = strstr(name, before); word; word = strstr(word + 1, before)) {
        bool starts_type = word - name >= 2 && (strchr("<(", word[-1]) || word[-2] == ',');
        if (!starts_type)
            continue;
        size_t length = end_of_type_name(word + size) - (word + size);
        memmove(word, word + size, length);
        memcpy(word + length, after, size);
        /* That space only kept two `>` apart. */
        char *rest = word + length + size;
        if (starts_with(rest, " >"))
            memmove(rest, rest + 1, strlen(rest));
    }
}

/* No replacement is longer than what it replaces. */
static void shorten_integer_types(char *name)
{
    static const char *const types[][2] = {
        {"long long unsigned int", "unsigned long long"}, {"long long int", "long long"},
        {"long unsigned int", "unsigned long"},           {"long int", "long"},
        {"short unsigned int", "unsigned short"},         {"short int", "short"},
    };
    for (size_t index = 0; index < COUNT_OF(types); index++) {
        const char *from = types[index][0], *to = types[index][1];
        for (char *at = strstr(name, from); at; at = strstr(at + 1, from)) {
            const char *rest = at + strlen(from);
            if (at > name && !is_word_character(at[-1]) && !is_word_character(*rest))
                memmove(mempcpy(at, to, strlen(to)), rest, strlen(rest) + 1);
        }
    }
}

char *with_canonical_types(const char *name)
{
    char *copy = format_text("%s", name);
    /* GDB leaves alone a name that it cannot parse. */
    static const char *const unparsable[] = {"<lambda", "<unnamed", "((anonymous", "<>"};
    for (size_t index = 0; index < COUNT_OF(unparsable); index++) {
        if (strstr(name, unparsable[index]))
            return copy;
    }
    shorten_integer_types(copy);
    move_const_after_types(copy);
    return copy;
}

char *foldable(const char *name)
{
    AUTO_FREE char *copy = printable_copy(name);
    for (char *semicolon = strchr(copy, ';'); semicolon; semicolon = strchr(semicolon, ';'))
        *semicolon = ':';
    for (size_t length = strlen(copy); length > 0 && copy[length - 1] == ' '; length--)
        copy[length - 1] = '\0';
    char *space = strrchr(copy, ' ');
    if (space && isdigit((unsigned char)space[1]) && !space[1 + strspn(space + 1, DIGITS ".")])
        *space = '_';
    return format_text("%s", copy[0] ? copy : "[unknown]");
}

/* Mangling abbreviates some names in `std`, and encodes all that is not a plain identifier. */
const char *unmangled_word(const char *name)
{
    for (const char *at = name; *at; at++) {
        if (!isascii(*at) || (!isalnum(*at) && *at != '_' && *at != ':'))
            return NULL;
    }
    const char *colon = strrchr(name, ':');
    return starts_with(name, "std::") ? NULL : colon ? colon + 1 : name;
}
