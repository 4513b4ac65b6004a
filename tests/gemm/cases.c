#include "gemm/cases.h"

#include "dispatch/isa.h"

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
    const attnkit_pack_weights_args pack = {.struct_size = sizeof pack,
                                            .b = args.b,
                                            .transpose_b = args.transpose_b,
                                            .precision = args.precision};
    size_t size = 0;
    CHECK_OK(attnkit_pack_weights_size(context, &pack, &size));
    void *memory = arena_alloc((int64_t)size);
    CHECK_OK(attnkit_pack_weights(context, &pack, memory, size, &args.packed_b));
    arena_freeze(memory);
    args.b = (attnkit_tensor){0};
    return args;
}

attnkit_dtype gemm_any_format(rng *r)
{
    return (attnkit_dtype)rng_int(r, ATTNKIT_Q8_0, ATTNKIT_Q6_K);
}

void gemm_route_rows(rng *r, const attnkit_tensor *b_index, int64_t experts)
{
    const bool is_even = rng_one_in(r, 2);
    const int64_t favourite = rng_int(r, 0, experts - 1);
    for (int64_t i = ref_count(b_index) - 1; i >= 0; i--)
        ref_set_flat(
            b_index, i,
            (double)(is_even || rng_one_in(r, 5) ? rng_int(r, -1, experts - 1) : favourite));
}

void gemm_on_each_kernel(attnkit_isa isa,
                         void (*body)(attnkit_context *context, const ak_gemm_kernel *kernel))
{
    const ak_kernels *kernels = ak_kernels_for(isa);
    for (const ak_gemm_kernel *const *each = kernels->gemm->ranked; *each; each++)
        if (ak_descriptor_fits(&(*each)->head, &kernels->cpu, AK_PRECISION_INT8))
            body(test_context_without(isa, 2, ~(*each)->head.features), *each);
}
