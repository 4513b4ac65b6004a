/* The memory of a buffer, and the packed weights that stand in for parts of it.
 *
 * A buffer starts with ggml's plain bytes. Weights are packed when a graph first multiplies by
 * them, for only then is their use known: an RPC server is never told what holds weights, and gets
 * them in pieces. Their plain pages then go back to the system, so that they are held once.
 *
 * A mapped file's pages come back by themselves. Others do not, so every other access to a store
 * must be announced by store_touch, which unpacks what is needed. ggml cannot go around that,
 * because the buffers do not call themselves host memory.
 *
 * Hold the lock for store_wish, store_pack, store_find and store_touch. */
#ifndef GGML_ATTNKIT_STORE_H
#define GGML_ATTNKIT_STORE_H

#include "team.h"

typedef struct store store;

/* Both return null if there is no memory. */
store *store_allocate(size_t size);
store *store_borrow(void *memory, size_t size);
void store_free(store *s);
void *store_base(const store *s);

void store_lock(void);
void store_unlock(void);

/* Changes whenever weights are packed, or packed ones become stale. */
uint64_t store_generation(void);

/* Weights that could be packed, as they are in the store's plain bytes. */
typedef struct {
    store *store;
    attnkit_pack_weights_args args; /* b is contiguous */
    size_t size;
    bool is_marked;     /* its buffer is said to hold weights */
    bool is_wide_table; /* tied embeddings of 8 bits or more */
} weights;

/* Whether store_pack would try to pack them: they are new, and there is room. */
bool store_wish(const weights *w);

/* Within a node's call. Weights that cannot be packed stay plain. The list's order changes. */
void store_pack(team *t, weights *list, size_t count);

/* Null unless they were packed with the same arguments, and have not been written since. */
const attnkit_packed_weights *store_find(const weights *w);

typedef enum {
    TOUCH_READ,         /* now, under the lock */
    TOUCH_KEEP_READING, /* at any time from now on */
    TOUCH_WRITE,
} touch_kind;

/* Makes the plain bytes of a range valid. */
void store_touch(store *s, void *start, size_t size, touch_kind kind);

#endif
