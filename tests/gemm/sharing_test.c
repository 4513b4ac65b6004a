/* Products that are large enough for each way of sharing out work, against one thread's bits. */
#include "gemm/cases.h"

typedef struct {
    int64_t batch, m, n, k;
    attnkit_dtype weights;
    int32_t threads;
} shared_case;

/* Adding to `out` shows a part that ran twice, and an activation one that was finished early. */
static void check_case(attnkit_isa isa, rng *r, shared_case c)
{
    static const attnkit_epilogue_step relu = {.op = ATTNKIT_STEP_RELU};
    test_describe("%d x %d x %d x %d, %s", (int)c.batch, (int)c.m, (int)c.n, (int)c.k,
                  attnkit_dtype_name(c.weights));
    attnkit_gemm_args args = {.struct_size = sizeof args,
                              .a = test_tensor(ATTNKIT_F32, SHAPE(c.batch, c.m, c.k)),
                              .b = test_tensor(c.weights, SHAPE(c.batch, c.n, c.k)),
                              .out = test_tensor(ATTNKIT_F32, SHAPE(c.batch, c.m, c.n)),
                              .transpose_b = true,
                              .precision = c.weights == ATTNKIT_F32 ? 0 : ATTNKIT_PRECISION_INT8};
    test_fill_normal(r, &args.a);
    test_fill_normal(r, &args.b);
    args.bias = args.out;
    gemm_set_epilogue(&args, &relu, rng_one_in(r, 2));
    attnkit_context *host = test_host_context(isa, c.threads);
    size_t size = 0;
    CHECK_OK(attnkit_gemm_workspace_size(host, &args, &size));
    test_give_workspace(host, size);
    attnkit_context *contexts[] = {host, test_context(isa, (int32_t)ak_min(c.threads, 8))};

    const attnkit_gemm_args forms[] = {args, gemm_with_packed_b(test_context(isa, 2), args)};
    for (int64_t i = 0; i < COUNT_OF(forms); i++) {
        test_fill(&args.out, 1);
        CHECK_OK(attnkit_gemm(test_context(isa, 1), &forms[i]));
        const attnkit_tensor serial = test_clone(&args.out);
        for (int64_t j = 0; j < COUNT_OF(contexts); j++) {
            test_fill(&args.out, 1);
            CHECK_OK(attnkit_gemm(contexts[j], &forms[i]));
            CHECK_SAME_BITS(&args.out, &serial);
        }
    }
    arena_reset();
}

KERNEL_TEST(gemm, shared_work_matches_one_thread)
{
    static const shared_case cases[] = {
        {2, 3, 5, 33024, ATTNKIT_Q4_0, 5},     /* stretches, with a short last one */
        {1, 27, 70, 17000, ATTNKIT_F32, 24},   /* short stretches, of several blocks */
        {1, 8, 128, 16000, ATTNKIT_F32, 3},    /* a relay, where panels have 32 columns */
        {4, 8, 32, 16000, ATTNKIT_F32, 3},     /* the same in a batch */
        {1, 100, 3300, 200, ATTNKIT_F32, 2},   /* pieces that each load their rows */
        {1, 20, 1500, 512, ATTNKIT_Q4_K, 3},   /* pieces of rows that are kept */
        {1, 17, 2100, 1280, ATTNKIT_Q8_0, 5},  /* rows that are rounded beforehand */
        {2, 17, 1700, 1280, ATTNKIT_Q4_0, 8}}; /* the same in a batch */
    const int64_t usable = test_is_reduced() ? 1 : COUNT_OF(cases);
    for (int64_t i = 0; i < usable; i++) {
        rng r = rng_for_round(i);
        check_case(isa, &r, cases[i]);
    }
}
