/* Usage: llama_buffers CASE
 *
 * Once weights are packed their plain pages are gone. Whatever is done with them afterwards must
 * still see them. Each case runs on the plug-in and on ggml's CPU back end, and compares. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "ggml-alloc.h"
#include "ggml-backend.h"

enum { K = 512, N = 256, M = 5, MAX_RESULTS = 8 };

typedef struct {
    ggml_backend_t backend;
    struct ggml_context *context;
    struct ggml_tensor *weights, *x;
    float *results[MAX_RESULTS];
    int64_t sizes[MAX_RESULTS];
    int count;
} trial;

/* In pieces that end within blocks, as from an RPC client. */
static void fill(struct ggml_tensor *t, uint32_t seed)
{
    const int64_t count = ggml_nelements(t);
    const size_t size = ggml_nbytes(t), piece = 10007;
    float *values = malloc(count * sizeof *values);
    char *bytes = malloc(size);
    GGML_ASSERT(values && bytes);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)((seed = seed * 1664525 + 1013904223) >> 8) * 0x1p-23F - 1;
    ggml_quantize_chunk(t->type, values, bytes, 0, ggml_nrows(t), t->ne[0], NULL);
    for (size_t at = 0; at < size; at += piece)
        ggml_backend_tensor_set(t, bytes + at, at, size - at < piece ? size - at : piece);
    free(values);
    free(bytes);
}

static void compute(trial *t, struct ggml_tensor *out)
{
    struct ggml_cgraph *graph = ggml_new_graph_custom(t->context, 32, false);
    ggml_build_forward_expand(graph, out);
    ggml_backend_alloc_ctx_tensors(t->context, t->backend);
    GGML_ASSERT(ggml_backend_graph_compute(t->backend, graph) == GGML_STATUS_SUCCESS);
}

/* The values as get_tensor gives them. */
static void record(trial *t, const struct ggml_tensor *out)
{
    const int64_t count = t->sizes[t->count] = ggml_nelements(out);
    float *values = t->results[t->count++] = calloc(count, sizeof *values);
    void *bytes = malloc(ggml_nbytes(out));
    GGML_ASSERT(values && bytes);
    ggml_backend_tensor_get(out, out->type == GGML_TYPE_F32 ? values : bytes, 0, ggml_nbytes(out));
    if (out->type != GGML_TYPE_F32)
        ggml_get_type_traits(out->type)->to_float(bytes, values, count);
    free(bytes);
}

static void run(trial *t, struct ggml_tensor *out)
{
    compute(t, out);
    record(t, out);
}

static struct ggml_tensor *product(trial *t) { return ggml_mul_mat(t->context, t->weights, t->x); }

static struct ggml_tensor *lower_half(trial *t)
{
    return ggml_view_2d(t->context, t->weights, K, N / 2, t->weights->nb[1],
                        N / 2 * t->weights->nb[1]);
}

static struct ggml_tensor *decoded(trial *t)
{
    return ggml_cast(t->context, t->weights, GGML_TYPE_F32);
}

static void read_back(trial *t) { record(t, t->weights); }
static void read_by_node(trial *t) { run(t, decoded(t)); }
static void multiply_by_view(trial *t) { run(t, ggml_mul_mat(t->context, lower_half(t), t->x)); }
static void set_again(trial *t) { fill(t->weights, 3); }

static void set_part(trial *t)
{
    ggml_backend_tensor_memset(t->weights, 0, 3 * t->weights->nb[1], 100 * t->weights->nb[1]);
}

static void write_by_node(trial *t)
{
    struct ggml_tensor *rows =
        ggml_repeat_4d(t->context, ggml_view_1d(t->context, t->x, K, 0), K, N / 2, 1, 1);
    compute(t, ggml_cpy(t->context, rows, lower_half(t)));
}

static void copy_out(trial *t)
{
    struct ggml_tensor *copy = ggml_dup_tensor(t->context, t->weights);
    ggml_backend_alloc_ctx_tensors(t->context, t->backend);
    ggml_backend_tensor_copy(t->weights, copy);
    record(t, copy);
}

/* ggml ignores the request, so this is checked against its product of the decoded weights. */
static void ask_for_f32(trial *t)
{
    struct ggml_tensor *asked = product(t), *exact = ggml_mul_mat(t->context, decoded(t), t->x);
    GGML_ASSERT(ggml_prec_set_src(asked, GGML_PREC_F32, 1));
    if (strcmp(ggml_backend_name(t->backend), "CPU") == 0)
        return;
    run(t, ggml_sub(t->context, asked, exact));
    t->count--;
    /* Each is a sum of K terms below 1 in size, in f32. Rounding x to 8 bits would give 0.02. */
    for (int64_t i = 0; i < t->sizes[t->count]; i++)
        GGML_ASSERT(fabsf(t->results[t->count][i]) < 2 * K * 0x1p-24F * sqrtf(K));
    free(t->results[t->count]);
}

/* The fusions, with the gate first and last. */
static void gated_units(trial *t)
{
    struct ggml_context *c = t->context;
    struct ggml_tensor *other = ggml_scale(c, t->x, -0.1F);
    for (enum ggml_glu_op op = 0; op <= GGML_GLU_OP_GEGLU_ERF; op++) {
        struct ggml_tensor *gate = ggml_mul_mat(c, t->weights, other), *up = product(t);
        struct ggml_tensor *unit = ggml_glu_split(c, gate, up, op);
        /* A gate that is read again must not be activated in place. */
        run(t, op == GGML_GLU_OP_GEGLU ? ggml_add(c, unit, gate) : unit);
    }
}

/* The test that they are held once. */
static void count_plain_pages(trial *t)
{
    enum { PAGE = 1 << 16 }; /* a multiple of any system's */
    char *start = (char *)t->weights->data + -(uintptr_t)t->weights->data % PAGE;
    unsigned char is_resident[PAGE / 4096] = {0};
    if (start + PAGE > (char *)t->weights->data + ggml_nbytes(t->weights) ||
        t->weights->type == GGML_TYPE_BF16 || strcmp(ggml_backend_name(t->backend), "CPU") == 0)
        return;
    GGML_ASSERT(mincore(start, PAGE, is_resident) == 0 && !(is_resident[0] & 1));
}

static trial run_trial(const char *device, enum ggml_type type, bool is_marked,
                       void (*act)(trial *))
{
    trial t = {.backend = ggml_backend_init_by_name(device, NULL),
               .context = ggml_init((struct ggml_init_params){1 << 20, NULL, true})};
    GGML_ASSERT(t.backend);
    t.weights = ggml_new_tensor_2d(t.context, type, K, N);
    t.x = ggml_new_tensor_2d(t.context, GGML_TYPE_F32, K, M);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(t.context, t.backend);
    if (is_marked)
        ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    fill(t.weights, 1);
    fill(t.x, 2);
    run(&t, product(&t));
    act(&t);
    run(&t, product(&t));
    return t;
}

/* Within the int8 class. Lost or stale weights would give an error of about 1. */
static bool agree(const trial *ours, const trial *theirs)
{
    for (int result = 0; result < theirs->count; result++) {
        double error = 0, size = 0;
        for (int64_t i = 0; i < theirs->sizes[result]; i++) {
            error += pow(ours->results[result][i] - theirs->results[result][i], 2);
            size += pow(theirs->results[result][i], 2);
        }
        if (!(sqrt(error / size) < 2e-2)) {
            printf("result %d has an error of %g\n", result, sqrt(error / size));
            return false;
        }
    }
    return true;
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*act)(trial *);
    } cases[] = {{"read_back", read_back},         {"read_by_node", read_by_node},
                 {"copy_out", copy_out},           {"multiply_by_view", multiply_by_view},
                 {"set_again", set_again},         {"set_part", set_part},
                 {"write_by_node", write_by_node}, {"ask_for_f32", ask_for_f32},
                 {"gated_units", gated_units},     {"count_plain_pages", count_plain_pages}};
    static const enum ggml_type types[] = {GGML_TYPE_F32,  GGML_TYPE_F16,  GGML_TYPE_BF16,
                                           GGML_TYPE_Q8_0, GGML_TYPE_Q4_0, GGML_TYPE_Q5_0,
                                           GGML_TYPE_Q4_K, GGML_TYPE_Q5_K, GGML_TYPE_Q6_K};
    GGML_ASSERT(count == 2);
    size_t chosen = 0;
    while (strcmp(cases[chosen].name, arguments[1]) != 0)
        GGML_ASSERT(++chosen < sizeof cases / sizeof *cases);
    ggml_backend_load_all();
    for (size_t i = 0; i < 2 * sizeof types / sizeof *types; i++) {
        printf("%s\n", ggml_type_name(types[i / 2]));
        const trial ours = run_trial("attnkit", types[i / 2], i % 2, cases[chosen].act);
        const trial theirs = run_trial("CPU", types[i / 2], i % 2, cases[chosen].act);
        const bool is_right = agree(&ours, &theirs);
        for (int result = 0; result < MAX_RESULTS; result++) {
            free(ours.results[result]);
            free(theirs.results[result]);
        }
        if (!is_right)
            return 1;
    }
    return 0;
}
