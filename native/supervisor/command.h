/* `usample record`. The calling process becomes the front (front.h) and forks two children: the
 * supervisor (supervisor.h), and the guest, which executes the engine. */
#pragma once

/* Takes the words from `record` on. Returns the status to exit with. */
int record_command(char **words, const char *engine);
