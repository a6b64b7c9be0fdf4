#include "stacks/unwind/plain_rule.h"

#include "bbcount/guest/memory.h"

bool plain_rule_add(struct plain_rule *rule, enum guest_register which, uint64_t distance)
{
    uint64_t words = distance / sizeof(uint64_t);
    if (distance % sizeof(uint64_t) != 0 || words == 0 || words > PLAIN_RULE_MAX_WORDS)
        return false;
    rule->saved[rule->saved_count].which = which;
    rule->saved[rule->saved_count].words_back = words;
    rule->saved_count++;
    if (words > rule->word_count)
        rule->word_count = words;
    return true;
}

bool plain_rule_apply(const struct plain_rule *rule, struct registers *registers)
{
    uint64_t words[PLAIN_RULE_MAX_WORDS];
    uint64_t frame_end = registers->all[rule->base] + rule->offset;
    size_t size = rule->word_count * sizeof(*words);
    if (!guest_read(frame_end - size, words, size))
        return false;
    for (size_t index = 0; index < rule->saved_count; index++) {
        size_t word = rule->word_count - rule->saved[index].words_back;
        registers->all[rule->saved[index].which] = words[word];
    }
    registers->rsp = frame_end;
    return true;
}

struct shortcut plain_rule_shortcut(const struct plain_rule *rule)
{
    struct shortcut shortcut = {.offset = rule->offset};
    if ((rule->base != GUEST_RSP && rule->base != GUEST_RBP) ||
        (int64_t)shortcut.offset != rule->offset)
        return shortcut;
    for (size_t index = 0; index < rule->saved_count; index++) {
        if (rule->saved[index].which == GUEST_RBP)
            shortcut.rbp_distance = rule->saved[index].words_back * sizeof(uint64_t);
        if (rule->saved[index].which == GUEST_RIP && rule->saved[index].words_back == 1)
            shortcut.kind = rule->base == GUEST_RSP ? SHORTCUT_FROM_RSP : SHORTCUT_FROM_RBP;
    }
    return shortcut;
}
