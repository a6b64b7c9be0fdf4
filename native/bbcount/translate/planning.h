/* Decides how each new fragment is translated. Nothing here affects what the guest does, only how
 * fast. All of it is light.
 *
 * A cold fragment pays for its own block. Hot fragments come in paths: each is translated as the
 * guest leaves the one before, until it reaches hot code that is there already.
 *
 * - The first hot fragment for an address pays nothing; any other pays whatever makes its debt
 * equal to the first one's. So only the edges that leave the tree of first paths cost anything.
 * - An indirect branch is expected to go where it goes at that moment, and the path follows it.
 * - The start of a called function is inlined: translated again even if it is hot already, so that
 *   a short one's return has a single target.
 * - In a program with a flat profile, such as a compiler, much of the code never becomes hot, and
 *   its returns are mispredicted. There calls and returns are paired (pairs.h), and not followed.
 */
#pragma once

#include "bbcount/translate/store.h"

/* Takes note of what linked code has run. */
void planning_count(uint64_t blocks, uint64_t cold_blocks);
/* Pairs calls until the first review. It does nothing once anything has been translated. */
void planning_expect_cold_code(void);
/* True if the cache is to be emptied: calls start or cease to be paired, or it has many holes. */
bool planning_starts_afresh(void);

/* Whether the fragment that the exit leads to would go on the latest hot path. The exit may be 0.
 */
bool planning_extends_path(uint32_t exit);
/* If so, whether it should be a copy of that path's own. */
bool planning_inlines(uint64_t pc);
void planning_start_path(void);

/* For the fragment that will have this number. Leaves the address to the caller. */
struct fragment_spec planning_spec(struct entry entry, uint32_t number, bool inlined);
/* After a first attempt, made while the guest is at the fragment's start. True if it has improved
 * the spec. */
bool planning_revise(struct translation *translation);
/* After a hot fragment has joined the path. */
void planning_follow(const struct translation *translation);
