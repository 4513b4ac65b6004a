/* A program that uses every public call. It stands for code already written against attnkit, so
 * add to it but never change it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <attnkit/attnkit.h>

/* The constants that abidiff cannot see, because no function's type holds them. */
_Static_assert(ATTNKIT_MAX_RANK == 6 && ATTNKIT_INVALID_RANK + 1 == 0, "ranks");
_Static_assert(ATTNKIT_QUANT_BLOCK == 32 && ATTNKIT_CONTEXT_BYTES == 512, "sizes");
_Static_assert(ATTNKIT_HEADS_GROUPED == 0 && ATTNKIT_HEADS_TILED == 1, "head mappings");
_Static_assert(ATTNKIT_CONV_IDENTITY == 0 && ATTNKIT_CONV_SILU == 1, "activations");

#define REQUIRE(condition) require(condition, #condition)
#define OK(call) REQUIRE((call) == ATTNKIT_OK)
#define ARGS(op, ...)                                                                              \
    (&(attnkit_##op##_args){.struct_size = sizeof(attnkit_##op##_args), __VA_ARGS__})
#define RUN(op, ...) OK(attnkit_##op(context, ARGS(op, __VA_ARGS__)))

static attnkit_context *context;
static const float x[] = {1, 2, 3, 4};
static const float zeros[4];
static float out[4];

static void require(bool holds, const char *text)
{
    if (holds)
        return;
    (void)fprintf(stderr, "failed: %s\nlast error: %s\n", text, attnkit_last_error());
    exit(EXIT_FAILURE);
}

/* Also clears `out` for the next call. */
static bool wrote(float a, float b, float c, float d)
{
    const bool same = out[0] == a && out[1] == b && out[2] == c && out[3] == d;
    memset(out, 0, sizeof out);
    return same;
}

static attnkit_tensor matrix(const float *data, int64_t rows, int64_t columns)
{
    return attnkit_tensor_2d(data, ATTNKIT_F32, rows, columns);
}

static attnkit_tensor cube(const float *data, int64_t n0, int64_t n1, int64_t n2)
{
    return attnkit_tensor_3d(data, ATTNKIT_F32, n0, n1, n2);
}

/* One head of two tokens. */
static attnkit_tensor head(const float *data)
{
    return attnkit_tensor_4d(data, ATTNKIT_F32, 1, 1, 2, 2);
}

static void names(void)
{
    REQUIRE(strtol(attnkit_version(), NULL, 10) == ATTNKIT_VERSION_MAJOR);
    REQUIRE(strcmp(attnkit_status_name(ATTNKIT_ERROR_BUSY), "busy") == 0);
    REQUIRE(strcmp(attnkit_status_name(ATTNKIT_ERROR_SHAPE), "shape") == 0);
    REQUIRE(strcmp(attnkit_status_name((attnkit_status)-1), "unknown") == 0);
    REQUIRE(strcmp(attnkit_dtype_name(ATTNKIT_Q8_0), "q8_0") == 0);
    REQUIRE(strcmp(attnkit_isa_name(ATTNKIT_ISA_NEON), "neon") == 0);
    REQUIRE(strcmp(attnkit_step_name(ATTNKIT_STEP_GELU), "gelu") == 0);
    REQUIRE(!attnkit_tensor_is_aligned((attnkit_tensor){0}));
    REQUIRE(attnkit_dtype_bytes(ATTNKIT_Q4_0, 64) == 36);
}

static void views(void)
{
    attnkit_tensor t = attnkit_tensor_split_axis(attnkit_tensor_1d(x, ATTNKIT_F32, 4), 0, 2);
    RUN(copy, .x = attnkit_tensor_transpose(t, 0, 1), .out = matrix(out, 2, 2));
    REQUIRE(wrote(1, 3, 2, 4));
    t = attnkit_tensor_slice(attnkit_tensor_permute(t, (int32_t[]){1, 0}), 0, 1, 2);
    RUN(copy, .x = attnkit_tensor_select(t, 0, 0),
        .out = attnkit_tensor_view(out, ATTNKIT_F32, 1, (int64_t[]){2}, (int64_t[]){8}));
    REQUIRE(wrote(2, 0, 4, 0));
}

static void attention(void)
{
    size_t size;
    const attnkit_attention_args *args =
        ARGS(attention, .q = head(zeros), .k = head(x), .v = head(x), .out = head(out),
             .causal = true, .precision = ATTNKIT_PRECISION_F32);
    OK(attnkit_attention_supported(context, args));
    OK(attnkit_attention_workspace_size(context, args, &size));
    OK(attnkit_attention(context, args));
    REQUIRE(wrote(1, 2, 2, 3));

    const attnkit_tensor outs[] = {matrix(x, 1, 2), matrix(x + 2, 1, 2)};
    const attnkit_tensor lse = attnkit_tensor_1d(zeros, ATTNKIT_F32, 1);
    const attnkit_tensor lses[] = {lse, lse};
    RUN(merge_attention, .outs = outs, .lses = lses, .count = 2, .out = matrix(out, 1, 2));
    REQUIRE(wrote(2, 3, 0, 0));

    RUN(rope, .x = head(x), .cos = matrix(zeros, 2, 1), .sin = matrix(x, 2, 1), .out = head(out));
    REQUIRE(wrote(-2, 1, -8, 6));

    const int32_t slots[] = {1, 0};
    RUN(kv_append, .k_cache = head(out), .k = head(x),
        .slots = attnkit_tensor_1d(slots, ATTNKIT_I32, 2));
    REQUIRE(wrote(3, 4, 1, 2));
}

static void recurrences(void)
{
    size_t size;
    const attnkit_linear_attention_args *linear = ARGS(linear_attention, .q = head(x), .k = head(x),
                                                       .v = head(x), .out = head(out), .scale = 1);
    OK(attnkit_linear_attention_supported(context, linear));
    OK(attnkit_linear_attention_workspace_size(context, linear, &size));
    OK(attnkit_linear_attention(context, linear));
    REQUIRE(wrote(5, 10, 86, 122));

    const attnkit_causal_conv_args *conv = ARGS(
        causal_conv, .x = cube(x, 1, 4, 1), .weight = matrix(x, 1, 2), .out = cube(out, 1, 4, 1));
    OK(attnkit_causal_conv_supported(context, conv));
    OK(attnkit_causal_conv_workspace_size(context, conv, &size));
    OK(attnkit_causal_conv(context, conv));
    REQUIRE(wrote(2, 5, 8, 11));

    const int32_t slots[] = {1, -1, 0, -1};
    const attnkit_tensor saves = attnkit_tensor_2d(slots, ATTNKIT_I32, 1, 4);
    float pool[2];
    RUN(causal_conv, .x = conv->x, .weight = conv->weight, .out = conv->out,
        .state_out = cube(pool, 2, 1, 1), .save_slots = saves);
    REQUIRE(pool[0] == 3 && pool[1] == 1);
    const attnkit_tensor column = attnkit_tensor_4d(x, ATTNKIT_F32, 1, 1, 4, 1);
    RUN(linear_attention, .q = column, .k = column, .v = column,
        .out = attnkit_tensor_4d(out, ATTNKIT_F32, 1, 1, 4, 1),
        .state_out = attnkit_tensor_4d(pool, ATTNKIT_F32, 2, 1, 1, 1), .save_slots = saves);
    REQUIRE(pool[0] == 14 && pool[1] == 1);
}

static void product(void)
{
    static char memory[4096];
    size_t size;
    const attnkit_pack_weights_args *pack = ARGS(pack_weights, .b = matrix(x, 2, 2));
    const attnkit_epilogue_step add = {.op = ATTNKIT_STEP_ADD, .scalar = 1};
    attnkit_gemm_args *args =
        ARGS(gemm, .a = matrix(x, 2, 2), .out = matrix(out, 2, 2), .epilogue = &add,
             .epilogue_count = 1, .epilogue_step_size = sizeof add);
    OK(attnkit_pack_weights_size(context, pack, &size));
    OK(attnkit_pack_weights(context, pack, memory, sizeof memory, &args->packed_b));
    OK(attnkit_gemm_workspace_size(context, args, &size));
    OK(attnkit_gemm(context, args));
    REQUIRE(wrote(8, 11, 16, 23));

    static const int32_t experts[] = {-1, 0};
    OK(attnkit_gemm(context, ARGS(gemm, .a = matrix(x, 2, 2), .b = cube(x, 1, 2, 2),
                                  .out = matrix(out, 2, 2),
                                  .b_index = attnkit_tensor_1d(experts, ATTNKIT_I32, 2))));
    REQUIRE(wrote(0, 0, 15, 22));
}

/* One q8_0 block with a scale of 1, against a row that int8 holds exactly. */
static void quantised_product(void)
{
    static char memory[8192];
    static const struct {
        uint16_t scale;
        int8_t codes[ATTNKIT_QUANT_BLOCK];
    } block = {0x3C00, {2, -3}};
    static const float row[ATTNKIT_QUANT_BLOCK] = {127, 1};
    uint16_t back[sizeof block / 2];
    attnkit_tensor form;
    const attnkit_pack_weights_args *pack =
        ARGS(pack_weights, .b = attnkit_tensor_2d(&block, ATTNKIT_Q8_0, 1, ATTNKIT_QUANT_BLOCK),
             .transpose_b = true, .precision = ATTNKIT_PRECISION_INT8);
    attnkit_gemm_args *args =
        ARGS(gemm, .a = matrix(row, 1, ATTNKIT_QUANT_BLOCK), .precision = ATTNKIT_PRECISION_INT8);
    OK(attnkit_pack_weights(context, pack, memory, sizeof memory, &args->packed_b));
    OK(attnkit_gemm_out_form(context, args, &args->out));
    OK(attnkit_gemm_supported(context, args));
    args->out.data = out;
    OK(attnkit_gemm(context, args));
    REQUIRE(wrote(251, 0, 0, 0));

    OK(attnkit_packed_weights_form(args->packed_b, &form));
    form.data = back;
    RUN(unpack_weights, .packed_b = args->packed_b, .out = form);
    REQUIRE(memcmp(back, &block, sizeof block) == 0);
    REQUIRE(attnkit_step_kind_of(ATTNKIT_STEP_STORE) == ATTNKIT_STEP_KIND_OUTPUT);
}

static void layouts(void)
{
    RUN(split_qkv, .packed = matrix(x, 1, 4), .q = matrix(out + 2, 1, 2),
        .k = matrix(out + 1, 1, 1), .v = matrix(out, 1, 1));
    REQUIRE(wrote(4, 3, 1, 2));
    RUN(split_qkv_backward, .dq = matrix(x + 2, 1, 2), .dk = matrix(x + 1, 1, 1),
        .dv = matrix(x, 1, 1), .out = matrix(out, 1, 4));
    REQUIRE(wrote(3, 4, 2, 1));
    RUN(split_qkv_heads, .packed = matrix(x, 1, 4), .q = cube(out + 2, 2, 1, 1),
        .k = cube(out + 1, 1, 1, 1), .v = cube(out, 1, 1, 1));
    REQUIRE(wrote(4, 3, 1, 2));
    RUN(transform_0213, .x = cube(x, 1, 2, 2),
        .out = attnkit_tensor_4d(out, ATTNKIT_F32, 1, 2, 2, 1));
    REQUIRE(wrote(1, 3, 2, 4));
    RUN(bias_add_transform_20314, .x = attnkit_tensor_5d(x, ATTNKIT_F32, 1, 2, 1, 2, 1),
        .bias = cube(x, 1, 2, 1), .out = attnkit_tensor_5d(out, ATTNKIT_F32, 1, 1, 2, 2, 1));
    REQUIRE(wrote(2, 4, 4, 6));
    RUN(transform4d_0213, .x = attnkit_tensor_5d(x, ATTNKIT_F32, 1, 1, 2, 2, 1),
        .out = attnkit_tensor_5d(out, ATTNKIT_F32, 1, 2, 1, 2, 1));
    REQUIRE(wrote(1, 3, 2, 4));
}

static void norms(void)
{
    const attnkit_tensor scales = attnkit_tensor_1d(x + 2, ATTNKIT_F32, 2);
    const attnkit_layer_norm_args *layer =
        ARGS(layer_norm, .x = matrix(x, 2, 2), .weight = scales, .bias = scales,
             .out = matrix(out, 2, 2), .eps = 0, .has_eps = true);
    OK(attnkit_layer_norm_supported(context, layer));
    OK(attnkit_layer_norm(context, layer));
    REQUIRE(wrote(0, 8, 0, 8));

    float residual[] = {1, 0, -5, -2};
    const attnkit_rms_norm_args *rms =
        ARGS(rms_norm, .x = matrix(x, 2, 2), .weight = scales, .residual = matrix(residual, 2, 2),
             .out = matrix(out, 2, 2), .eps = 12, .has_eps = true);
    OK(attnkit_rms_norm_supported(context, rms));
    OK(attnkit_rms_norm(context, rms));
    REQUIRE(wrote(1.5F, 2, -1.5F, 2) && residual[2] == -2);
}

static void every_operator(void)
{
    views();
    attention();
    recurrences();
    product();
    quantised_product();
    layouts();
    norms();
}

static void questions(void)
{
    uint64_t features = 1;
    OK(attnkit_context_cpu_features(context, &features));
    REQUIRE(features == 0 && strcmp(attnkit_cpu_feature_name(ATTNKIT_CPU_I8MM), "i8mm") == 0);
    REQUIRE(attnkit_dtype_block_values(ATTNKIT_Q6_K) == 256);
    RUN(copy, .x = head(x), .out = head(out));
    REQUIRE(wrote(1, 2, 3, 4) && strcmp(attnkit_last_kernel(), "layout/scalar") == 0);
    OK(attnkit_copy_supported(context, ARGS(copy, .x = head(NULL), .out = head(NULL))));
    REQUIRE(attnkit_split_qkv_supported(context, NULL) == ATTNKIT_ERROR_ARGUMENT);
    REQUIRE(attnkit_split_qkv_backward_supported(context, NULL) == ATTNKIT_ERROR_ARGUMENT);
    REQUIRE(attnkit_split_qkv_heads_supported(context, NULL) == ATTNKIT_ERROR_ARGUMENT);
    REQUIRE(attnkit_transform_0213_supported(context, NULL) == ATTNKIT_ERROR_ARGUMENT);
    REQUIRE(attnkit_bias_add_transform_20314_supported(context, NULL) == ATTNKIT_ERROR_ARGUMENT);
    REQUIRE(attnkit_transform4d_0213_supported(context, NULL) == ATTNKIT_ERROR_ARGUMENT);
    REQUIRE(attnkit_kv_append_supported(context, NULL) == ATTNKIT_ERROR_ARGUMENT);
    REQUIRE(attnkit_rope_supported(context, NULL) == ATTNKIT_ERROR_ARGUMENT);
    REQUIRE(attnkit_merge_attention_supported(context, NULL) == ATTNKIT_ERROR_ARGUMENT);
}

int main(void)
{
    static char memory[ATTNKIT_CONTEXT_BYTES];
    static char workspace[2 << 20];
    const attnkit_context_options options = {.struct_size = sizeof options,
                                             .isa = ATTNKIT_ISA_SCALAR};
    names();
    REQUIRE(attnkit_isa_supported(ATTNKIT_ISA_SCALAR));
    OK(attnkit_set_host_threads(0));
    OK(attnkit_set_num_threads(1));
    every_operator();

    OK(attnkit_context_create(&options, &context));
    REQUIRE(attnkit_context_isa(context) == ATTNKIT_ISA_SCALAR);
    REQUIRE(attnkit_context_threads(context) == 1);
    every_operator();
    questions();
    attnkit_context_destroy(context);

    OK(attnkit_context_init(memory, sizeof memory, &options, &context));
    OK(attnkit_context_set_workspace(context, workspace, sizeof workspace));
    every_operator();
    return 0;
}
