/* Builds graphs that hold both ggml_flash_attn_ext and attnkit's node, and compares the two. */
#include <ggml-cpu.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "attnkit_op.h"

enum { BATCH = 2, HEADS = 12, KV_HEADS = 4, HEAD_SIZE = 64, KEYS = 203, CACHE_SLOTS = 256 };

typedef struct {
    const char *name;
    int queries, threads;
    int mask_heads; /* 0 for no mask */
    float softcap;
} scenario;

static int random_level(void)
{
    static uint64_t state;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (int)((state >> 33) % 255) - 127;
}

/* A token-major tensor, as a model stores it, seen head-major and cut to `tokens`.
 *
 * ggml rounds q to K's type, and attnkit does not. So that the two can be compared closely, values
 * are 8-bit levels with the largest in every block, which ggml's rounding leaves as they are. */
static struct ggml_tensor *random_heads(struct ggml_context *ggml, enum ggml_type type, int heads,
                                        int slots, int tokens)
{
    struct ggml_tensor *t = ggml_new_tensor_4d(ggml, type, HEAD_SIZE, heads, slots, BATCH);
    for (int64_t row = 0; row < ggml_nrows(t); row++) {
        float values[HEAD_SIZE];
        for (int i = 0; i < HEAD_SIZE; i++)
            values[i] = (float)(i % ATTNKIT_QUANT_BLOCK ? random_level() : 127) / 64;
        ggml_quantize_chunk(type, values, (char *)t->data + row * t->nb[1], 0, 1, HEAD_SIZE, NULL);
    }
    return ggml_view_4d(ggml, t, HEAD_SIZE, tokens, heads, BATCH, t->nb[2], t->nb[1], t->nb[3], 0);
}

/* Causal, with a random bias on the visible keys. */
static struct ggml_tensor *random_mask(struct ggml_context *ggml, int queries, int heads)
{
    struct ggml_tensor *mask = ggml_new_tensor_3d(ggml, GGML_TYPE_F16, KEYS, queries, heads);
    ggml_fp16_t *entries = mask->data;
    for (int64_t i = 0; i < ggml_nelements(mask); i++) {
        const bool visible = i % KEYS <= KEYS - queries + i / KEYS % queries;
        entries[i] = ggml_fp32_to_fp16(visible ? (float)random_level() / 128 : -INFINITY);
    }
    return mask;
}

/* NaN if either holds one. */
static float largest_difference(const struct ggml_tensor *a, const struct ggml_tensor *b)
{
    float largest = 0;
    for (int64_t i = 0; i < ggml_nelements(a) && !isnan(largest); i++) {
        const float difference = fabsf(ggml_get_data_f32(a)[i] - ggml_get_data_f32(b)[i]);
        if (!(difference <= largest))
            largest = difference;
    }
    return largest;
}

/* Results are at most 2, and each side's f32 arithmetic is within 3e-5 of that. ggml may also sum
 * f16 values in f16, where the keys' rounding errors add up as a random walk. */
static float tolerance(enum ggml_type type)
{
    return 2 * (2 * 3e-5F + (type == GGML_TYPE_F16 ? 0x1p-11F * sqrtf(KEYS) : 0));
}

static bool matches_ggml(const scenario *s, enum ggml_type type)
{
    struct ggml_context *ggml = ggml_init((struct ggml_init_params){.mem_size = 32 << 20});
    struct ggml_tensor *q = random_heads(ggml, GGML_TYPE_F32, HEADS, s->queries, s->queries);
    struct ggml_tensor *k = random_heads(ggml, type, KV_HEADS, CACHE_SLOTS, KEYS);
    struct ggml_tensor *v = random_heads(ggml, type, KV_HEADS, CACHE_SLOTS, KEYS);
    struct ggml_tensor *mask = s->mask_heads ? random_mask(ggml, s->queries, s->mask_heads) : NULL;

    attnkit_op op = {.scale = 1 / sqrtf(HEAD_SIZE), .softcap = s->softcap};
    struct ggml_tensor *ours = attnkit_op_attention(ggml, &op, q, k, v, mask);
    struct ggml_tensor *theirs = ggml_flash_attn_ext(ggml, q, k, v, mask, op.scale, 0, op.softcap);
    struct ggml_cgraph *graph = ggml_new_graph(ggml);
    ggml_build_forward_expand(graph, ours);
    ggml_build_forward_expand(graph, theirs);
    const bool ran = ggml_graph_compute_with_ctx(ggml, graph, s->threads) == GGML_STATUS_SUCCESS;

    const char *error = ran ? attnkit_op_error(&op) : "ggml could not compute the graph";
    const float difference = largest_difference(ours, theirs);
    if (!error && !(difference <= tolerance(type)))
        error = "DIFFERS";
    printf("%-24s %-5s %7d %11.1e  %s\n", s->name, ggml_type_name(type), s->threads, difference,
           error ? error : "matches");
    const bool matches = !error;
    attnkit_op_free(&op);
    ggml_free(ggml);
    return matches;
}

int main(void)
{
    static const enum ggml_type types[] = {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_BF16,
                                           GGML_TYPE_Q8_0, GGML_TYPE_Q4_0};
    static const scenario scenarios[] = {
        {"prefill", .queries = 77, .threads = 2, .mask_heads = 1},
        {"draft, mask per head", .queries = 5, .threads = 3, .mask_heads = HEADS},
        {"decode, soft cap", .queries = 1, .threads = 1, .mask_heads = 1, .softcap = 2},
        {"decode, spare threads", .queries = 1, .threads = KV_HEADS + 2},
    };
    printf("attnkit (%s) against ggml_flash_attn_ext\n%-24s %-5s %7s %11s\n",
           attnkit_isa_name(attnkit_context_isa(NULL)), "graph", "cache", "threads", "difference");
    int failures = 0;
    for (size_t s = 0; s < sizeof scenarios / sizeof *scenarios; s++)
        for (size_t t = 0; t < sizeof types / sizeof *types; t++)
            failures += !matches_ggml(&scenarios[s], types[t]);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
