/* A whole attention layer: projection, split into heads, attention, merge, output projection and
 * residual. It runs once in attnkit and once through the float64 references, and compares. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <attnkit/attnkit.h>

#include "reference/attention.h"
#include "reference/gemm.h"
#include "reference/layout.h"
#include "reference/values.h"
#include "require.h"

enum { BATCH = 2, TOKENS = 37, HEADS = 4, HEAD_SIZE = 24, WIDTH = HEADS * HEAD_SIZE, PARTS = 3 };

/* The layer's five calls. Each one's output is the next one's input. */
typedef struct {
    attnkit_gemm_args project;
    attnkit_bias_add_transform_20314_args split;
    attnkit_attention_args attend;
    attnkit_transform4d_0213_args merge;
    attnkit_gemm_args output;
    attnkit_epilogue_step add_residual;
} layer;

static void *allocations[32];
static int allocation_count;

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    require(memory, "out of memory");
    return allocations[allocation_count++] = memory;
}

static float *floats(int count) { return allocate((size_t)count, sizeof(float)); }

static float *random_floats(int count, float scale)
{
    static uint32_t state;
    float *values = floats(count);
    for (int i = 0; i < count; i++) {
        state = state * 1664525U + 1013904223U;
        values[i] = (float)(int32_t)state * 0x1p-31F * scale;
    }
    return values;
}

/* A linear layer's weight, stored [outputs, inputs] as in PyTorch. */
static attnkit_tensor random_weight(int outputs)
{
    const float *values = random_floats(outputs * WIDTH, sqrtf(3.0F / WIDTH));
    return attnkit_tensor_2d(values, ATTNKIT_F32, outputs, WIDTH);
}

static attnkit_tensor head_major(const float *data)
{
    return attnkit_tensor_4d(data, ATTNKIT_F32, BATCH, HEADS, TOKENS, HEAD_SIZE);
}

static void build_layer(layer *l)
{
    const int size = BATCH * TOKENS * WIDTH;
    const attnkit_tensor x =
        attnkit_tensor_3d(random_floats(size, 1.7F), ATTNKIT_F32, BATCH, TOKENS, WIDTH);
    const float *qkv = floats(PARTS * size);
    const float *q = floats(PARTS * size);
    const float *k = q + size;
    const float *v = k + size;
    const float *attended = floats(size);
    const float *merged = floats(size);

    l->project = (attnkit_gemm_args){
        .struct_size = sizeof l->project,
        .a = x,
        .b = random_weight(PARTS * WIDTH),
        .transpose_b = true,
        .out = attnkit_tensor_3d(qkv, ATTNKIT_F32, BATCH, TOKENS, (int64_t)PARTS * WIDTH),
    };
    l->split = (attnkit_bias_add_transform_20314_args){
        .struct_size = sizeof l->split,
        .x = attnkit_tensor_5d(qkv, ATTNKIT_F32, BATCH, TOKENS, PARTS, HEADS, HEAD_SIZE),
        .bias = attnkit_tensor_3d(random_floats(PARTS * WIDTH, 0.5F), ATTNKIT_F32, PARTS, HEADS,
                                  HEAD_SIZE),
        .out = attnkit_tensor_5d(q, ATTNKIT_F32, PARTS, BATCH, HEADS, TOKENS, HEAD_SIZE),
    };
    l->attend = (attnkit_attention_args){
        .struct_size = sizeof l->attend,
        .q = head_major(q),
        .k = head_major(k),
        .v = head_major(v),
        .out = head_major(attended),
        .causal = true,
    };
    l->merge = (attnkit_transform4d_0213_args){
        .struct_size = sizeof l->merge,
        .x = attnkit_tensor_5d(attended, ATTNKIT_F32, 1, BATCH, HEADS, TOKENS, HEAD_SIZE),
        .out = attnkit_tensor_5d(merged, ATTNKIT_F32, BATCH, TOKENS, 1, HEADS, HEAD_SIZE),
    };
    l->add_residual = (attnkit_epilogue_step){.op = ATTNKIT_STEP_ADD, .tensor = x};
    l->output = (attnkit_gemm_args){
        .struct_size = sizeof l->output,
        .a = attnkit_tensor_3d(merged, ATTNKIT_F32, BATCH, TOKENS, WIDTH),
        .b = random_weight(WIDTH),
        .transpose_b = true,
        .bias = attnkit_tensor_1d(random_floats(WIDTH, 0.5F), ATTNKIT_F32, WIDTH),
        .epilogue = &l->add_residual,
        .epilogue_count = 1,
        .epilogue_step_size = sizeof l->add_residual,
        .out = attnkit_tensor_3d(floats(size), ATTNKIT_F32, BATCH, TOKENS, WIDTH),
    };
}

/* Done once, when a model loads. */
static void pack(attnkit_gemm_args *gemm)
{
    const attnkit_pack_weights_args args = {
        .struct_size = sizeof args, .b = gemm->b, .transpose_b = gemm->transpose_b};
    size_t size;
    check(attnkit_pack_weights_size(NULL, &args, &size));
    check(attnkit_pack_weights(NULL, &args, allocate(size, 1), size, &gemm->packed_b));
    gemm->b = (attnkit_tensor){0};
}

static void run_layer(const layer *l)
{
    check(attnkit_gemm(NULL, &l->project));
    check(attnkit_bias_add_transform_20314(NULL, &l->split));
    check(attnkit_attention(NULL, &l->attend));
    check(attnkit_transform4d_0213(NULL, &l->merge));
    check(attnkit_gemm(NULL, &l->output));
}

static void set_all(const attnkit_tensor *t, const double *values)
{
    for (int64_t i = 0; i < ref_count(t); i++)
        ref_set_flat(t, i, values[i]);
}

/* Overwrites every tensor between the calls, but not the layer's output. */
static const double *run_references(const layer *l)
{
    double *result = allocate((size_t)ref_count(&l->project.out), sizeof *result);
    ref_gemm(&l->project, result, NULL);
    set_all(&l->project.out, result);
    ref_bias_add_transform_20314(&l->split);
    ref_attention(&l->attend, result, NULL);
    set_all(&l->attend.out, result);
    ref_transform4d_0213(&l->merge);
    ref_gemm(&l->output, result, NULL);
    return result;
}

int main(void)
{
    layer plain;
    build_layer(&plain);
    layer packed = plain;
    pack(&packed.project);
    pack(&packed.output);
    run_layer(&packed);

    const double *expected = run_references(&plain);
    double error = 0;
    for (int64_t i = 0; i < ref_count(&plain.output.out); i++) {
        const double difference = fabs(ref_get_flat(&plain.output.out, i) - expected[i]);
        require(difference <= 3e-5, "the result differs from the reference");
        error = fmax(error, difference);
    }
    printf("%d tokens through %d heads on %s: largest error %.1e\n", BATCH * TOKENS, HEADS,
           attnkit_isa_name(attnkit_context_isa(NULL)), error);
    while (allocation_count > 0)
        free(allocations[--allocation_count]);
    return EXIT_SUCCESS;
}
