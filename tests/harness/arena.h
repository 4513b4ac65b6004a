/* Test memory between guard pages. For the test's main thread only. */
#ifndef HARNESS_ARENA_H
#define HARNESS_ARENA_H

#include <stdint.h>

/* Fresh memory holds this byte, which makes NaN in every float dtype and -1 in every index. */
enum { ARENA_POISON = 0xFF };

/* `bytes` that end exactly at an inaccessible page, or start exactly after one. */
void *arena_alloc(int64_t bytes);
void *arena_alloc_after_guard(int64_t bytes);

/* Makes the allocation that holds `pointer` read-only, so that any write to it crashes. */
void arena_freeze(const void *pointer);

/* Frees every allocation. Call it after each case of a loop. */
void arena_reset(void);

#endif
