#include "store.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "pages.h"

/* For headers and padded panels. Only what is used of it takes memory. */
enum { ARENA_SLACK = 16 << 20 };

/* A range whose use is known. */
typedef struct {
    char *start;
    size_t size;
    attnkit_pack_weights_args args;
    const attnkit_packed_weights *packed; /* null if it stays plain */
    bool is_hollow;                       /* the plain bytes are lost until they are unpacked */
} range;

struct store {
    char *base;
    size_t size;
    enum { ALLOCATED, MAPPED_FILE, BORROWED } kind;
    char *arena; /* of the packed weights, which then share huge pages */
    size_t arena_size, arena_used;
    range *ranges; /* in order, and disjoint */
    size_t count;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t generation;
static _Atomic size_t borrowed_bytes;

void store_lock(void) { pthread_mutex_lock(&lock); }
void store_unlock(void) { pthread_mutex_unlock(&lock); }
uint64_t store_generation(void) { return generation; }
void *store_base(const store *s) { return s->base; }

static store *create(store contents)
{
    store *s = malloc(sizeof *s);
    if (s)
        *s = contents;
    return s;
}

store *store_allocate(size_t size)
{
    char *base = pages_allocate(size, false);
    store *s = base ? create((store){.base = base, .size = size, .kind = ALLOCATED}) : NULL;
    if (!s)
        pages_free(base, size);
    return s;
}

store *store_borrow(void *memory, size_t size)
{
    store *s =
        create((store){.base = memory,
                       .size = size,
                       .kind = host_is_shared_mapping(memory, size) ? MAPPED_FILE : BORROWED});
    borrowed_bytes += s ? size : 0;
    return s;
}

void store_free(store *s)
{
    generation += s->arena != NULL;
    if (s->kind == ALLOCATED)
        pages_free(s->base, s->size);
    else
        borrowed_bytes -= s->size;
    pages_free(s->arena, s->arena_size);
    free(s->ranges);
    free(s);
}

/* The first range that ends after `start`. */
static size_t place_of(const store *s, const char *start)
{
    size_t low = 0, high = s->count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (s->ranges[middle].start + s->ranges[middle].size <= start)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_new(const store *s, const char *start, size_t size)
{
    const size_t place = place_of(s, start);
    return place == s->count || s->ranges[place].start >= start + size;
}

static range *add_range(store *s, char *start, size_t size)
{
    const size_t place = place_of(s, start);
    s->ranges = realloc(s->ranges, (s->count + 1) * sizeof *s->ranges); /* NOLINT: aborts */
    GGML_ASSERT(s->ranges);
    memmove(s->ranges + place + 1, s->ranges + place, (s->count++ - place) * sizeof *s->ranges);
    s->ranges[place] = (range){.size = size};
    s->ranges[place].start = start;
    return &s->ranges[place];
}

/* The system can page a mapped model that is larger than memory, but not its packed copy. */
static bool has_room(const store *s)
{
    static size_t memory;
    memory = memory ? memory : host_memory();
    return s->kind == ALLOCATED || borrowed_bytes <= memory / 4 * 3;
}

/* The rows that tokens look up come back from the file, so a packed copy is a second one. That is
 * too much in a small model of a wide format, which ggml would have left mapped. */
static bool would_be_held_twice(const weights *w)
{
    return w->is_wide_table && w->store->kind != ALLOCATED && w->size > w->store->size / 8;
}

bool store_wish(const weights *w)
{
    const attnkit_dtype dtype = w->args.b.dtype;
    const bool is_lossless =
        attnkit_dtype_block_values(dtype) > 1 || w->args.precision == ATTNKIT_PRECISION_F32;
    /* Borrowed memory keeps its plain bytes, but its owner could write to them unannounced. */
    return (w->store->kind == ALLOCATED ? is_lossless : w->is_marked) &&
           is_new(w->store, w->args.b.data, w->size) && has_room(w->store) &&
           !would_be_held_twice(w);
}

static char *take_from_arena(store *s, size_t size)
{
    if (!s->arena) {
        s->arena_size = 2 * s->size + ARENA_SLACK;
        s->arena = pages_allocate(s->arena_size, true);
        if (s->kind != BORROWED)
            pages_keep_holes(s->base, s->size);
    }
    if (!s->arena || size > s->arena_size - s->arena_used)
        return NULL;
    s->arena_used += size;
    return s->arena + s->arena_used - size;
}

/* Reading one page of a file may map a huge page's worth around it. So the small tensors next to
 * packed weights, which each token reads, are mapped now, and what came with them is dropped. */
static void drop_from_file(const store *s, const range *r)
{
    pages_drop(r->start, r->size);
    const volatile char *bytes = r->start;
    (void)bytes[0], (void)bytes[r->size - 1];
    const char *first = r->start - MIN(HUGE_PAGE, r->start - s->base);
    for (const range *near = s->ranges + place_of(s, first);
         near < s->ranges + s->count && near->start - r->start < (ptrdiff_t)r->size + HUGE_PAGE;
         near++)
        if (near->packed)
            pages_drop(near->start, near->size);
}

static void pack(team *t, const weights *w)
{
    range *r = add_range(w->store, w->args.b.data, w->size);
    r->args = w->args;
    size_t size;
    if (attnkit_pack_weights_size(t->context, &r->args, &size) != ATTNKIT_OK)
        return;
    char *memory = take_from_arena(w->store, size);
    if (!memory)
        return;
    pages_fill(t, memory, size);
    if (attnkit_pack_weights(t->context, &r->args, memory, size, &r->packed) != ATTNKIT_OK)
        return;
    generation++;
    r->is_hollow = w->store->kind == ALLOCATED;
    if (w->store->kind == MAPPED_FILE)
        drop_from_file(w->store, r);
    else if (r->is_hollow)
        pages_drop(r->start, r->size);
}

static int largest_first(const void *left, const void *right)
{
    const weights *a = left, *b = right;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return (a->args.b.data > b->args.b.data) - (a->args.b.data < b->args.b.data);
}

/* Weights are held twice while they are packed. So that the peak is no higher for it, the largest
 * go first, into the room of a file's pages that are needed last. */
void store_pack(team *t, weights *list, size_t count)
{
    qsort(list, count, sizeof *list, largest_first);
    for (size_t i = count, room = 0; i > 1 && room < list[0].size; room += list[i].size)
        if (list[--i].store->kind == MAPPED_FILE)
            pages_drop(list[i].args.b.data, list[i].size);
    for (size_t i = 0; i < count; i++)
        if (store_wish(&list[i]))
            pack(t, &list[i]);
}

const attnkit_packed_weights *store_find(const weights *w)
{
    const size_t place = place_of(w->store, w->args.b.data);
    if (place == w->store->count)
        return NULL;
    const range *r = &w->store->ranges[place];
    const attnkit_tensor *a = &r->args.b, *b = &w->args.b;
    const bool is_same = a->data == b->data && a->dtype == b->dtype && a->rank == b->rank &&
                         memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0 &&
                         r->args.precision == w->args.precision;
    return is_same ? r->packed : NULL;
}

static void unpack(range *r)
{
    char memory[ATTNKIT_CONTEXT_BYTES];
    attnkit_context *context;
    const attnkit_context_options options = {.struct_size = sizeof options, .threads = 1};
    const attnkit_unpack_weights_args args = {
        .struct_size = sizeof args, .packed_b = r->packed, .out = r->args.b};
    if (attnkit_context_init(memory, sizeof memory, &options, &context) != ATTNKIT_OK ||
        attnkit_unpack_weights(context, &args) != ATTNKIT_OK)
        GGML_ABORT(NAME ": %s", attnkit_last_error());
    r->is_hollow = false;
}

void store_touch(store *s, void *start, size_t size, touch_kind kind)
{
    if (size == 0 || (s->kind != ALLOCATED && kind != TOUCH_WRITE))
        return;
    if (kind == TOUCH_KEEP_READING && is_new(s, start, size))
        add_range(s, start, size);
    const char *end = (char *)start + size;
    for (size_t i = place_of(s, start); i < s->count && s->ranges[i].start < end; i++) {
        range *r = &s->ranges[i];
        if (r->is_hollow)
            unpack(r);
        if (kind == TOUCH_WRITE && r->packed) {
            r->packed = NULL; /* for good: what is written once may be written for each token */
            generation++;
        }
    }
}
