/* A replay that is renewed (server/renewal.h) has all its static variables set back to how the
 * program starts, but for those that are LASTING.
 *
 * That is for whatever goes with something that stays: with the code cache, a thread, a descriptor
 * or memory from mmap. What is allocated stays too, so a lasting variable may point to it. */
#pragma once

#define LASTING __attribute__((section("lasting")))
