#include "gemm/cases.h"

attnkit_gemm_args gemm_of_ones(int64_t m, int64_t n, int64_t k)
{
    const attnkit_gemm_args args = {.struct_size = sizeof args,
                                    .a = test_tensor(ATTNKIT_F32, SHAPE(m, k)),
                                    .b = test_tensor(ATTNKIT_F32, SHAPE(k, n)),
                                    .out = test_tensor(ATTNKIT_F32, SHAPE(m, n))};
    test_fill(&args.a, 1);
    test_fill(&args.b, 1);
    return args;
}

void gemm_set_epilogue(attnkit_gemm_args *args, const attnkit_epilogue_step *steps, int64_t count)
{
    args->epilogue = steps;
    args->epilogue_count = (int32_t)count;
    args->epilogue_step_size = sizeof *steps;
}

attnkit_gemm_args gemm_with_packed_b(attnkit_context *context, attnkit_gemm_args args)
{
    const attnkit_pack_weights_args pack = {
        .struct_size = sizeof pack, .b = args.b, .transpose_b = args.transpose_b};
    size_t size = 0;
    CHECK_OK(attnkit_pack_weights_size(context, &pack, &size));
    void *memory = arena_alloc((int64_t)size);
    CHECK_OK(attnkit_pack_weights(context, &pack, memory, size, &args.packed_b));
    arena_freeze(memory);
    args.b = (attnkit_tensor){0};
    return args;
}
