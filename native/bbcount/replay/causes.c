#include "bbcount/replay/causes.h"

#include <string.h>

#include "support/memory.h"

#define MAX_NAMED 3

/* One more than are named, to know that there are others. */
struct causes {
    const char *texts[MAX_NAMED + 1];
    size_t count;
};

static void add_if_new(struct causes *causes, const char *text)
{
    if (causes->count == COUNT_OF(causes->texts))
        return;
    for (size_t i = 0; i < causes->count; i++)
        if (strcmp(causes->texts[i], text) == 0)
            return;
    causes->texts[causes->count++] = text;
}

char *causes_describe(const struct log_contents *contents, uint32_t process)
{
    struct causes causes = {0};
    for (size_t i = 0; i < contents->warning_count; i++)
        if (contents->warnings[i].process == process)
            add_if_new(&causes, contents->warnings[i].text);
    for (size_t i = 0; i < contents->warning_count; i++)
        add_if_new(&causes, contents->warnings[i].text);

    char *sentence = format_text("%s", "");
    for (size_t i = 0; i < causes.count; i++) {
        AUTO_FREE char *earlier = sentence;
        sentence = format_text("%s; %s %s", earlier, i == 0 ? "likely cause:" : "or",
                               i < MAX_NAMED ? causes.texts[i]
                                             : "another warning that `usample info` lists");
    }
    return sentence;
}
