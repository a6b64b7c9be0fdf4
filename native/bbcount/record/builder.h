/* The engine as the builder of a cache image for later recordings. It runs no guest code, so what
 * it writes can be trusted as the engine itself is. */
#pragma once

/* It is started with this for its whole environment. */
#define BUILDER_VARIABLE "USAMPLE_BUILDER=1"

/* Reads a manifest from the standard input and writes the image to the standard output, which must
 * both be files. Gives the exit status. */
int builder_run(void);
