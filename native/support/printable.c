#include "support/printable.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "support/memory.h"

/* The length of the character that starts the text, or 0. The C library decodes only in the
 * process's locale, which belongs to whatever has loaded us. */
static size_t decode_utf8(const unsigned char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    *code = text[0];
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;
    size_t length = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    *code &= 0x7f >> length;
    for (size_t index = 1; index < length; index++) {
        if ((text[index] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[index] & 0x3f);
    }
    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code >= smallest[length] && *code <= 0x10ffff && !is_surrogate ? length : 0;
}

static bool is_control_or_space(uint32_t code)
{
    static const uint32_t ranges[][2] = {
        {0x00, 0x20},     {0x7f, 0xa0},     {0x1680, 0x1680}, {0x2000, 0x200a}, {0x2028, 0x202f},
        {0x205f, 0x205f}, {0x2066, 0x2069}, {0x3000, 0x3000}, {0xfffe, 0xffff},
    };
    for (size_t index = 0; index < COUNT_OF(ranges); index++) {
        if (code >= ranges[index][0] && code <= ranges[index][1])
            return true;
    }
    return false;
}

char *printable_copy(const char *text)
{
    char *copy = allocate(strlen(text) + 1);
    for (char *end = copy; *text;) {
        if (*text >= ' ' && *text <= '~') {
            *end++ = *text++;
            continue;
        }
        uint32_t code;
        size_t length = decode_utf8((const unsigned char *)text, &code);
        if (length == 0)
            *end++ = '?';
        else if (is_control_or_space(code))
            *end++ = ' ';
        else
            end = mempcpy(end, text, length);
        text += length ?: 1;
    }
    return copy;
}
