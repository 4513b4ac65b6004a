/* Continuous batching for one attention layer, on the host's own threads and memory.
 *
 * Requests arrive over time, prefill in chunks, decode a token a step, and give back their pages.
 * Whatever the mix, a step is one rope, one kv_append and one attention call. Random numbers
 * stand in for the model's projections. Each finished request is checked against a float64
 * reference that knows nothing of batches or pages.
 *
 *   continuous_batching [REQUESTS [LONGEST]]      LONGEST is in tokens, prompt and answer together
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <attnkit/attnkit.h>

#include "reference/attention.h"
#include "require.h"
#include "thread_pool.h"

/* A token's packed row holds its query heads, then its key heads, then its value heads. */
#define HEADS INT64_C(8)
#define KV_HEADS INT64_C(2)
#define HEAD_SIZE INT64_C(32)
#define QKV_WIDTH ((HEADS + 2 * KV_HEADS) * HEAD_SIZE)
#define OUT_WIDTH (HEADS * HEAD_SIZE)

enum {
    PAGE_TOKENS = 16,
    MAX_LENGTH = 4096,
    MAX_PAGES = MAX_LENGTH / PAGE_TOKENS, /* of one request */
    MAX_ACTIVE = 4,
    CHUNK = 24, /* prompt tokens per request and step, so that decoding never waits long */
    MAX_ROWS = MAX_ACTIVE * CHUNK,
};

typedef struct {
    int32_t prompt, length; /* length counts the answer too */
    int32_t cached;         /* tokens done so far */
    int32_t pages[MAX_PAGES];
    float *qkv, *out; /* a row per token */
} request;

typedef struct {
    attnkit_context *context;
    attnkit_tensor k_cache, v_cache, cos, sin;
    int32_t free_pages[MAX_ACTIVE * MAX_PAGES];
    int32_t free_count;
    request active[MAX_ACTIVE];
    int32_t active_count;

    /* One step's batch: all the requests' new tokens, end to end. */
    float qkv[MAX_ROWS][QKV_WIDTH], out[MAX_ROWS][OUT_WIDTH];
    int32_t positions[MAX_ROWS], slots[MAX_ROWS];
    int32_t q_starts[MAX_ACTIVE + 1], kv_lens[MAX_ACTIVE], page_table[MAX_ACTIVE][MAX_PAGES];
} server;

static void *allocate(int64_t count, size_t size)
{
    void *memory = calloc((size_t)count, size);
    require(memory, "out of memory");
    return memory;
}

static int32_t random_below(int32_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int32_t)(state >> 33) % limit;
}

/* Heads first..first+count of token-major rows, as the [1,H,T,D] view that operators take. */
static attnkit_tensor heads_of(const float *rows, int64_t tokens, int64_t width, int64_t first,
                               int64_t count)
{
    const attnkit_tensor all =
        attnkit_tensor_4d(rows, ATTNKIT_F32, 1, tokens, width / HEAD_SIZE, HEAD_SIZE);
    return attnkit_tensor_transpose(attnkit_tensor_slice(all, 2, first, first + count), 1, 2);
}

static attnkit_tensor new_cache(int64_t pages, int64_t page_tokens)
{
    void *data = allocate(pages * KV_HEADS * page_tokens * HEAD_SIZE, sizeof(uint16_t));
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the view keeps the pointer.
    return attnkit_tensor_4d(data, ATTNKIT_F16, pages, KV_HEADS, page_tokens, HEAD_SIZE);
}

static attnkit_tensor new_rope_table(int64_t positions, double (*wave)(double))
{
    const int64_t pairs = HEAD_SIZE / 2;
    float *table = allocate(positions * pairs, sizeof *table);
    for (int64_t position = 0; position < positions; position++)
        for (int64_t pair = 0; pair < pairs; pair++)
            table[position * pairs + pair] =
                (float)wave((double)position * pow(1e4, -(double)pair / (double)pairs));
    return attnkit_tensor_2d(table, ATTNKIT_F32, positions, pairs);
}

/* Query and key heads are neighbours in a row, so one call rotates both, in place. */
static void rotate(const server *s, const float *qkv, int64_t tokens, attnkit_tensor positions)
{
    const attnkit_tensor qk = heads_of(qkv, tokens, QKV_WIDTH, 0, HEADS + KV_HEADS);
    const attnkit_rope_args args = {.struct_size = sizeof args,
                                    .x = qk,
                                    .cos = s->cos,
                                    .sin = s->sin,
                                    .positions = positions,
                                    .out = qk};
    check(attnkit_rope(s->context, &args));
}

static void append(const server *s, attnkit_tensor k_cache, attnkit_tensor v_cache,
                   const float *qkv, const int32_t *slots, int64_t tokens)
{
    const attnkit_kv_append_args args = {
        .struct_size = sizeof args,
        .k_cache = k_cache,
        .v_cache = v_cache,
        .k = heads_of(qkv, tokens, QKV_WIDTH, HEADS, KV_HEADS),
        .v = heads_of(qkv, tokens, QKV_WIDTH, HEADS + KV_HEADS, KV_HEADS),
        .slots = attnkit_tensor_1d(slots, ATTNKIT_I32, tokens),
    };
    check(attnkit_kv_append(s->context, &args));
}

static attnkit_attention_args batch_attention(const server *s, int64_t sequences, int64_t rows)
{
    return (attnkit_attention_args){
        .struct_size = sizeof(attnkit_attention_args),
        .q = heads_of(s->qkv[0], rows, QKV_WIDTH, 0, HEADS),
        .k = s->k_cache,
        .v = s->v_cache,
        .out = heads_of(s->out[0], rows, OUT_WIDTH, 0, HEADS),
        .q_starts = attnkit_tensor_1d(s->q_starts, ATTNKIT_I32, sequences + 1),
        .kv_lens = attnkit_tensor_1d(s->kv_lens, ATTNKIT_I32, sequences),
        .page_table = attnkit_tensor_2d(s->page_table, ATTNKIT_I32, sequences, MAX_PAGES),
        .causal = true,
    };
}

static void admit(server *s, int32_t longest)
{
    request *r = &s->active[s->active_count++];
    *r = (request){.length = longest - random_below(longest / 2 + 1)};
    r->prompt = r->length - random_below(r->length / 2 + 1);
    r->qkv = allocate(r->length * QKV_WIDTH, sizeof(float));
    r->out = allocate(r->length * OUT_WIDTH, sizeof(float));
    for (int64_t i = 0; i < r->length * QKV_WIDTH; i++)
        r->qkv[i] = (float)(random_below(4001) - 2000) / 1000;
}

/* Adds the request's next chunk, or its next token, to the batch, taking pages as it needs them. */
static void schedule(server *s, int32_t n)
{
    request *r = &s->active[n];
    const int32_t left = r->prompt - r->cached;
    const int32_t count = left <= 0 ? 1 : left < CHUNK ? left : CHUNK;
    s->q_starts[n + 1] = s->q_starts[n] + count;
    s->kv_lens[n] = r->cached + count;
    for (int32_t row = s->q_starts[n], t = r->cached; t < s->kv_lens[n]; row++, t++) {
        if (t % PAGE_TOKENS == 0)
            r->pages[t / PAGE_TOKENS] = s->free_pages[--s->free_count];
        s->positions[row] = t;
        s->slots[row] = r->pages[t / PAGE_TOKENS] * PAGE_TOKENS + t % PAGE_TOKENS;
        memcpy(s->qkv[row], r->qkv + t * QKV_WIDTH, sizeof s->qkv[row]);
    }
    memcpy(s->page_table[n], r->pages, sizeof r->pages);
}

/* Returns the number of tokens that it ran. */
static int32_t step(server *s)
{
    for (int32_t n = 0; n < s->active_count; n++)
        schedule(s, n);
    const int32_t rows = s->q_starts[s->active_count];
    rotate(s, s->qkv[0], rows, attnkit_tensor_1d(s->positions, ATTNKIT_I32, rows));
    append(s, s->k_cache, s->v_cache, s->qkv[0], s->slots, rows);
    const attnkit_attention_args args = batch_attention(s, s->active_count, rows);
    check(attnkit_attention(s->context, &args));

    for (int32_t n = 0; n < s->active_count; n++) {
        request *r = &s->active[n];
        memcpy(r->out + r->cached * OUT_WIDTH, s->out[s->q_starts[n]],
               (size_t)(s->kv_lens[n] - r->cached) * sizeof s->out[0]);
        r->cached = s->kv_lens[n];
    }
    return rows;
}

/* The request alone and in one piece, with a contiguous cache. Returns its largest error. */
static double verify(const server *s, const request *r)
{
    static int32_t in_order[MAX_LENGTH];
    for (int32_t t = 0; t < r->length; t++)
        in_order[t] = t;
    const attnkit_attention_args whole = {
        .q = heads_of(r->qkv, r->length, QKV_WIDTH, 0, HEADS),
        .k = new_cache(1, r->length),
        .v = new_cache(1, r->length),
        .out = heads_of(r->out, r->length, OUT_WIDTH, 0, HEADS),
        .causal = true,
    };
    rotate(s, r->qkv, r->length, (attnkit_tensor){0});
    append(s, whole.k, whole.v, r->qkv, in_order, r->length);
    double *expected = allocate(r->length * OUT_WIDTH, sizeof *expected);
    ref_attention(&whole, expected, NULL);

    double worst = 0;
    for (int64_t i = 0; i < r->length * OUT_WIDTH; i++) {
        const int64_t head = i / HEAD_SIZE / r->length;
        const int64_t token = i / HEAD_SIZE % r->length;
        const double error =
            fabs(r->out[token * OUT_WIDTH + head * HEAD_SIZE + i % HEAD_SIZE] - expected[i]);
        require(error <= 3e-5, "a request differs from the reference");
        worst = fmax(worst, error);
    }
    free(expected);
    free(whole.k.data);
    free(whole.v.data);
    return worst;
}

/* Freed pages keep their stale keys, which attention never reads. Returns the largest error. */
static double retire_finished(server *s)
{
    double worst = 0;
    for (int32_t n = s->active_count - 1; n >= 0; n--) {
        request *r = &s->active[n];
        if (r->cached < r->length)
            continue;
        worst = fmax(worst, verify(s, r));
        for (int32_t page = 0; page * PAGE_TOKENS < r->length; page++)
            s->free_pages[s->free_count++] = r->pages[page];
        free(r->qkv);
        free(r->out);
        *r = s->active[--s->active_count];
    }
    return worst;
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void serve(server *s, int32_t requests, int32_t longest)
{
    long long tokens = 0;
    long long steps = 0;
    double seconds = 0;
    double worst = 0;
    for (int32_t waiting = requests; waiting > 0 || s->active_count > 0; steps++) {
        while (waiting > 0 && s->active_count < MAX_ACTIVE &&
               (s->active_count == 0 || random_below(2) == 0)) {
            admit(s, longest);
            waiting--;
        }
        const double start = seconds_now();
        tokens += step(s);
        seconds += seconds_now() - start;
        worst = fmax(worst, retire_finished(s));
    }
    require(s->free_count == s->k_cache.shape[0], "pages were lost");
    printf("%d requests, %lld tokens in %lld steps: %.0f tokens per second, largest error %.1e\n",
           requests, tokens, steps, (double)tokens / seconds, worst);
}

static int32_t parse_count(const char *text, long most)
{
    char *end = NULL;
    const long count = strtol(text, &end, 10);
    require(*end == '\0' && count >= 1 && count <= most,
            "usage: continuous_batching [REQUESTS [LONGEST]], up to 1000000 and 4096");
    return (int32_t)count;
}

int main(int argc, char **argv)
{
    static server s;
    static thread_pool pool;
    const int32_t requests = parse_count(argc > 1 ? argv[1] : "7", 1000000);
    const int32_t longest = parse_count(argc > 2 ? argv[2] : "48", MAX_LENGTH);

    const int32_t pages = MAX_ACTIVE * ((longest + PAGE_TOKENS - 1) / PAGE_TOKENS);
    s.k_cache = new_cache(pages, PAGE_TOKENS);
    s.v_cache = new_cache(pages, PAGE_TOKENS);
    s.cos = new_rope_table(longest, cos);
    s.sin = new_rope_table(longest, sin);
    for (; s.free_count < pages; s.free_count++)
        s.free_pages[s.free_count] = s.free_count;

    /* With the context and a workspace for the largest batch in our memory, attnkit never
     * allocates and starts no thread. */
    static char context_memory[ATTNKIT_CONTEXT_BYTES];
    const attnkit_context_options options = {
        .struct_size = sizeof options,
        .threads = pool_start(&pool, attnkit_context_threads(NULL)),
        .parallel_for = pool_parallel_for,
        .user_data = &pool,
    };
    check(attnkit_context_init(context_memory, sizeof context_memory, &options, &s.context));
    const attnkit_attention_args largest = batch_attention(&s, MAX_ACTIVE, MAX_ROWS);
    size_t workspace_size = 0;
    check(attnkit_attention_workspace_size(s.context, &largest, &workspace_size));
    void *workspace = allocate(1, workspace_size);
    check(attnkit_context_set_workspace(s.context, workspace, workspace_size));

    serve(&s, requests, longest);
    pool_stop(&pool);
    printf("%s kernels, %d threads, %lld parallel phases, %zu bytes of workspace\n",
           attnkit_isa_name(attnkit_context_isa(s.context)), options.threads,
           (long long)pool.phases, workspace_size);
    free(workspace);
    free(s.k_cache.data);
    free(s.v_cache.data);
    free(s.cos.data);
    free(s.sin.data);
    return EXIT_SUCCESS;
}
