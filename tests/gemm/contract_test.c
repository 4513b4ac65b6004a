/* What GEMM refuses, and what it asks of memory. */
#include "gemm/cases.h"

/* Runs `args` after the caller has spoiled it, and then restores it from `good`. */
#define CHECK_GEMM_REFUSED(status, text)                                                           \
    (CHECK_REFUSED(attnkit_gemm(NULL, &args), ATTNKIT_ERROR_##status, text),                       \
     CHECK_UNTOUCHED(&good.out), args = good)

static void refuses_bad_tensors(void)
{
    const attnkit_gemm_args good = gemm_of_ones(4, 6, 5);
    attnkit_gemm_args args = good;
    CHECK_REFUSED(attnkit_gemm(NULL, NULL), ATTNKIT_ERROR_ARGUMENT, "args: is null");
    args.beta = 1;
    CHECK_GEMM_REFUSED(ARGUMENT, "set has_beta");
    args.precision = 5;
    CHECK_GEMM_REFUSED(ARGUMENT, "precision: 5 is not one of");
    args.b = test_tensor(ATTNKIT_Q4_0, SHAPE(5, 32));
    CHECK_GEMM_REFUSED(ARGUMENT, "so set transpose_b");
    args.b.dtype = ATTNKIT_Q4_K;
    CHECK_GEMM_REFUSED(SHAPE, "no multiple of the q4_K block");
    args.b = (attnkit_tensor){0};
    CHECK_GEMM_REFUSED(ARGUMENT, "b: is required");
    args.a.rank = 1;
    CHECK_GEMM_REFUSED(SHAPE, "a: rank is 1");
    args.b.dtype = ATTNKIT_I32;
    CHECK_GEMM_REFUSED(DTYPE, "b: dtype is i32");
    args.transpose_b = true;
    CHECK_GEMM_REFUSED(SHAPE, "b: inner size K 6 differs from a's 5");
    args.out.shape[0] = 3;
    CHECK_GEMM_REFUSED(SHAPE, "out: shape is [3,6]; expected [4,6]");
    args.a = test_tensor(ATTNKIT_F32, SHAPE(2, 4, 5));
    args.b = test_tensor(ATTNKIT_F32, SHAPE(3, 5, 6));
    CHECK_GEMM_REFUSED(SHAPE, "b: batch [3] does not broadcast with a's [2]");
    args.bias = test_tensor(ATTNKIT_F32, SHAPE(4));
    CHECK_GEMM_REFUSED(SHAPE, "bias: shape [4] does not broadcast to out's [4,6]");
    args.a.shape[0] = args.a.shape[1] = INT64_C(1) << 40;
    CHECK_GEMM_REFUSED(LIMIT, "a: shape");
    args.a.data = NULL;
    CHECK_GEMM_REFUSED(ARGUMENT, "a: data is null");
    args.a = attnkit_tensor_slice(good.out, 1, 0, 5);
    CHECK_GEMM_REFUSED(OVERLAP, "out: overlaps a");
    args.bias = attnkit_tensor_slice(good.out, 0, 0, 1);
    CHECK_GEMM_REFUSED(OVERLAP, "out: overlaps bias");
}

static void refuses_bad_steps(void)
{
    attnkit_epilogue_step steps[ATTNKIT_MAX_EPILOGUE_STEPS];
    for (int64_t i = 0; i < COUNT_OF(steps); i++)
        steps[i] = (attnkit_epilogue_step){.op = ATTNKIT_STEP_ADD, .scalar = 1};
    attnkit_gemm_args good = gemm_of_ones(4, 6, 5);
    gemm_set_epilogue(&good, steps, COUNT_OF(steps));
    attnkit_gemm_args args = good;
    args.epilogue_count++;
    CHECK_GEMM_REFUSED(LIMIT, "epilogue: has 33 steps");
    args.epilogue_count = -1;
    CHECK_GEMM_REFUSED(ARGUMENT, "epilogue: has -1 steps");
    args.epilogue = NULL;
    CHECK_GEMM_REFUSED(ARGUMENT, "epilogue: is null");
    args.epilogue_step_size = 0;
    CHECK_GEMM_REFUSED(ARGUMENT, "epilogue_step_size: is 0");
    steps[12].op = 99;
    CHECK_GEMM_REFUSED(ARGUMENT, "epilogue[12]: unknown step 99");
    steps[12].op = ATTNKIT_STEP_STORE;
    CHECK_GEMM_REFUSED(ARGUMENT, "epilogue[12]: is required");
    steps[12].tensor = good.out;
    CHECK_GEMM_REFUSED(OVERLAP, "out: overlaps epilogue[12]");
    steps[12].tensor = test_tensor(ATTNKIT_F32, SHAPE(1, 5));
    CHECK_GEMM_REFUSED(SHAPE, "epilogue[12]: shape is [1,5]; expected [4,6]");
    steps[12].op = ATTNKIT_STEP_MUL;
    CHECK_GEMM_REFUSED(SHAPE, "epilogue[12]: shape [1,5] does not broadcast");
    steps[12].op = ATTNKIT_STEP_GELU;
    CHECK_GEMM_REFUSED(ARGUMENT, "epilogue[12]: gelu takes no tensor");
    steps[12] = steps[0];
    CHECK_OK(attnkit_gemm(NULL, &args));
    CHECK(ref_get_flat(&args.out, 0) == 5 + ATTNKIT_MAX_EPILOGUE_STEPS, "a step did not run");
}

static void takes_steps_of_a_later_version(void)
{
    struct {
        attnkit_epilogue_step step;
        uint64_t later_field;
    } steps[] = {{.step = {.op = ATTNKIT_STEP_ADD, .scalar = 1}},
                 {.step = {.op = ATTNKIT_STEP_MUL, .scalar = 2}, .later_field = 1}};
    attnkit_gemm_args args = gemm_of_ones(1, 1, 5);
    gemm_set_epilogue(&args, &steps[0].step, COUNT_OF(steps));
    args.epilogue_step_size = sizeof steps[0];
    CHECK_REFUSED(attnkit_gemm(NULL, &args), ATTNKIT_ERROR_UNSUPPORTED, "epilogue[1]");
    steps[1].later_field = 0;
    CHECK_OK(attnkit_gemm(NULL, &args));
    CHECK(ref_get_flat(&args.out, 0) == 12, "the steps were misread");
}

static void refuses_bad_packed_weights(void)
{
    const attnkit_gemm_args plain = gemm_of_ones(4, 6, 5);
    const attnkit_gemm_args good = gemm_with_packed_b(NULL, plain);
    attnkit_gemm_args args = good;
    args.b = plain.b;
    CHECK_GEMM_REFUSED(ARGUMENT, "both are given");
    args.transpose_b = true;
    CHECK_GEMM_REFUSED(ARGUMENT, "transpose_b: cannot transpose packed weights");
    args.precision = ATTNKIT_PRECISION_BF16;
    args.b = plain.b;
    args = gemm_with_packed_b(NULL, args);
    args.precision = ATTNKIT_PRECISION_F16;
    CHECK_GEMM_REFUSED(ARGUMENT, "f16 is finer than the bf16");
    args.a.shape[1] = 4;
    CHECK_GEMM_REFUSED(SHAPE, "inner size K 5 differs from a's 4");
    args.packed_b = memcpy(arena_alloc(256), good.packed_b, 256);
    CHECK_GEMM_REFUSED(ARGUMENT, "is not where attnkit_pack_weights put");
    args.out.data = (void *)good.packed_b;
    CHECK_GEMM_REFUSED(OVERLAP, "out: overlaps packed_b");
    if (attnkit_context_isa(NULL) != ATTNKIT_ISA_SCALAR) {
        args = gemm_with_packed_b(test_context(ATTNKIT_ISA_SCALAR, 1), plain);
        CHECK_GEMM_REFUSED(UNSUPPORTED, "packed_b: was packed for scalar");
    }
}

static void refuses_bad_packing(void)
{
    attnkit_pack_weights_args args = {.struct_size = sizeof args,
                                      .b = attnkit_tensor_2d(NULL, ATTNKIT_F16, 512, 512)};
    size_t size = 0;
    CHECK_OK(attnkit_pack_weights_size(NULL, &args, &size));
    CHECK(size <= 512 * 512 * 2 + 256, "%zu bytes: f16 weights should stay f16", size);
    const attnkit_tensor memory = test_tensor(ATTNKIT_BOOL, SHAPE(4096));
    const attnkit_packed_weights *packed = NULL;
    args.b = test_tensor(ATTNKIT_F16, SHAPE(3, 3));
    CHECK_OK(attnkit_pack_weights_size(NULL, &args, &size));
    CHECK_REFUSED(attnkit_pack_weights(NULL, &args, memory.data, size - 1, &packed),
                  ATTNKIT_ERROR_MEMORY, "memory: has");
    CHECK_REFUSED(attnkit_pack_weights(NULL, &args, NULL, size, &packed), ATTNKIT_ERROR_ARGUMENT,
                  "memory: is null");
    CHECK_REFUSED(attnkit_pack_weights(NULL, &args, memory.data, size, NULL),
                  ATTNKIT_ERROR_ARGUMENT, "packed: is null");
    args.b.data = memory.data;
    CHECK_REFUSED(attnkit_pack_weights(NULL, &args, memory.data, size, &packed),
                  ATTNKIT_ERROR_OVERLAP, "memory: overlaps b");
    CHECK_UNTOUCHED(&memory);
    CHECK(!packed, "a refused call set its result");
    args.b.shape[0] = INT64_C(1) << 59;
    args.b.shape[1] = 1;
    CHECK_REFUSED(attnkit_pack_weights_size(NULL, &args, &size), ATTNKIT_ERROR_LIMIT, "overflows");
}

static void refuses_bad_unpacking(void)
{
    const attnkit_gemm_args product = gemm_with_packed_b(NULL, gemm_of_ones(4, 6, 5));
    attnkit_unpack_weights_args args = {.struct_size = sizeof args,
                                        .out = test_tensor(ATTNKIT_F16, SHAPE(6, 5))};
    CHECK_REFUSED(attnkit_unpack_weights(NULL, &args), ATTNKIT_ERROR_ARGUMENT, "packed_b");
    args.packed_b = product.packed_b;
    CHECK_REFUSED(attnkit_unpack_weights(NULL, &args), ATTNKIT_ERROR_DTYPE, "expected f32");
    args.out = test_tensor(ATTNKIT_F32, SHAPE(6, 5));
    CHECK_REFUSED(attnkit_unpack_weights(NULL, &args), ATTNKIT_ERROR_SHAPE, "expected [5,6]");
    CHECK_UNTOUCHED(&args.out);
}

TEST(gemm, answers_from_shapes_alone)
{
    attnkit_gemm_args args = {.struct_size = sizeof args,
                              .a = attnkit_tensor_4d(NULL, ATTNKIT_F16, 3, 1, 7, 512),
                              .b = attnkit_tensor_3d(NULL, ATTNKIT_Q6_K, 2, 40, 512),
                              .transpose_b = true};
    CHECK_OK(attnkit_gemm_out_form(NULL, &args, &args.out));
    const attnkit_tensor expected = attnkit_tensor_4d(NULL, ATTNKIT_F16, 3, 2, 7, 40);
    CHECK(args.out.dtype == ATTNKIT_F16 && args.out.rank == 4 &&
              memcmp(args.out.shape, expected.shape, sizeof expected.shape) == 0,
          "the product has another form");
    CHECK_OK(attnkit_gemm_supported(NULL, &args));
    args.bias = attnkit_tensor_1d(NULL, ATTNKIT_F32, 7);
    CHECK_REFUSED(attnkit_gemm_supported(NULL, &args), ATTNKIT_ERROR_SHAPE, "bias: shape [7]");
    args.b.dtype = ATTNKIT_I32;
    CHECK_REFUSED(attnkit_gemm_supported(NULL, &args), ATTNKIT_ERROR_DTYPE, "b: dtype is i32");
}

KERNEL_TEST(gemm, packing_keeps_every_byte_and_the_size)
{
    attnkit_context *context = test_context(isa, 2);
    for (int64_t round = 0; round < test_rounds(60); round++) {
        rng r = rng_for_round(round);
        const attnkit_dtype dtype = rng_one_in(&r, 3) ? rng_float_dtype(&r) : gemm_any_format(&r);
        const int64_t n = rng_int(&r, 0, 70);
        const int64_t k = ak_round_up(rng_int(&r, 0, 300), ak_element_values(dtype));
        const bool is_narrow = ak_is_quantised(dtype) && rng_one_in(&r, 2);
        const attnkit_gemm_args plain = {.b = test_input(&r, dtype, SHAPE(2, n, k)),
                                         .transpose_b = ak_is_quantised(dtype) || rng_one_in(&r, 2),
                                         .precision = is_narrow ? ATTNKIT_PRECISION_INT8 : 0};
        attnkit_unpack_weights_args args = {
            .struct_size = sizeof args, .packed_b = gemm_with_packed_b(context, plain).packed_b};
        CHECK_OK(attnkit_packed_weights_form(args.packed_b, &args.out));
        args.out = test_tensor_any_layout(&r, args.out.dtype, args.out.rank, args.out.shape);
        CHECK_OK(attnkit_unpack_weights(context, &args));
        CHECK_SAME_BITS(&args.out, &plain.b);

        const attnkit_pack_weights_args large = {.struct_size = sizeof large,
                                                 .b = attnkit_tensor_2d(NULL, dtype, 192, 1024),
                                                 .transpose_b = true,
                                                 .precision = plain.precision};
        size_t size = 0;
        CHECK_OK(attnkit_pack_weights_size(context, &large, &size));
        CHECK((int64_t)size <= attnkit_dtype_bytes(dtype, 192 * 1024) + 256, "%zu bytes", size);
        arena_reset();
    }
}

TEST(gemm, refusals)
{
    refuses_bad_unpacking();
    refuses_bad_tensors();
    refuses_bad_steps();
    takes_steps_of_a_later_version();
    refuses_bad_packed_weights();
    refuses_bad_packing();
}

static size_t workspace_for(const attnkit_context *context, int64_t m, int64_t n, int64_t k)
{
    const attnkit_gemm_args args = {.struct_size = sizeof args,
                                    .a = attnkit_tensor_2d(NULL, ATTNKIT_F16, m, k),
                                    .b = attnkit_tensor_2d(NULL, ATTNKIT_F16, k, n),
                                    .out = attnkit_tensor_2d(NULL, ATTNKIT_F16, m, n)};
    size_t size = 0;
    CHECK_OK(attnkit_gemm_workspace_size(context, &args, &size));
    return size;
}

KERNEL_TEST(gemm, workspace_is_bounded_and_covers_smaller_calls)
{
    attnkit_context *host = test_host_context(isa, 1);
    const size_t most = workspace_for(host, 30000, 30000, 30000);
    CHECK(most == workspace_for(host, 3000, 3000, 3000), "scratch grows with the product");
    CHECK(most <= 2 << 20, "%zu bytes for one thread", most);
    for (int64_t size = 1; size < 3000; size += 1 + size / 8)
        CHECK(workspace_for(host, size, size, size) <= workspace_for(host, size + 1, size, size),
              "scratch shrinks after size %" PRId64, size);

    const attnkit_gemm_args args = gemm_of_ones(4, 6, 5);
    test_give_workspace(host, workspace_for(host, 4, 6, 5) / 2);
    CHECK_REFUSED(attnkit_gemm(host, &args), ATTNKIT_ERROR_MEMORY, "workspace");
    CHECK_UNTOUCHED(&args.out);
    arena_reset();
}
