/* Makes bytes from a recorded program safe to show on one line. */
#pragma once

/* A copy, to be freed, that is valid UTF-8. Each control character, line end or kind of white space
 * becomes a plain space, and each byte that is no UTF-8 a question mark. */
char *printable_copy(const char *text);
