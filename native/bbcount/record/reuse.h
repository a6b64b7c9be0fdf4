/* Passes translations on from one run of a program to the next, by way of the supervisor: as an
 * image within a recording, and as a manifest to later ones.
 * It changes nothing but speed, so whatever fails here is passed over in silence. */
#pragma once

#include <stdint.h>

/* Once the program has been loaded, and before it runs. `program` is the blob of its file. */
void reuse_take_translations(uint32_t program);
/* In the child. */
void reuse_after_fork(void);
/* When the process is about to exit or execute. The guest's signals must not be held. */
void reuse_offer_translations(void);
