/* Sums over a long K keep their small terms, on every route. */
#include "gemm/cases.h"

/* Equal terms round the same way at each step, so their errors add up. Broadcast views stand in for
 * the rows of `a`, and for `b` along whichever axis is not dense. */
static void check_equal_terms(attnkit_context *context, int64_t m, int64_t n, int64_t k, int form)
{
    enum { ALONG_N, ALONG_K, PACKED };
    test_describe("%d x %d x %d, form %d", (int)m, (int)n, (int)k, form);
    attnkit_gemm_args args = {.struct_size = sizeof args,
                              .a = test_tensor(ATTNKIT_F32, SHAPE(1, 1)),
                              .b = test_tensor(ATTNKIT_F32, SHAPE(1, n)),
                              .out = test_tensor(ATTNKIT_F32, SHAPE(m, n))};
    if (form == ALONG_K)
        args.b = test_tensor(ATTNKIT_F32, SHAPE(k, 1));
    test_fill(&args.a, 0.1F);
    test_fill(&args.b, 0x1p-13);
    args.a = attnkit_tensor_view(args.a.data, ATTNKIT_F32, SHAPE(m, k), AT(0, 0));
    args.b = attnkit_tensor_view(args.b.data, ATTNKIT_F32, SHAPE(k, n),
                                 form == ALONG_K ? AT(4, 0) : AT(0, 4));
    if (form == PACKED)
        args = gemm_with_packed_b(context, args);
    CHECK_OK(attnkit_gemm(context, &args));
    double *expected = test_doubles_like(&args.out);
    for (int64_t i = 0; i < m * n; i++)
        expected[i] = (double)0.1F * 0x1p-13 * (double)k;
    CHECK_CLOSE(&args.out, expected);
    arena_reset();
}

KERNEL_TEST(gemm, long_sums_keep_small_terms)
{
    attnkit_context *context = test_context(isa, 2);
    check_equal_terms(context, 1, 16, 1 << 17, 0);
    for (int form = 0; form < 3 && !test_is_reduced(); form++) {
        check_equal_terms(context, 1, 70, (1 << 17) + 5, form);
        check_equal_terms(context, 50, 20, 70000, form);
        check_equal_terms(context, 2, 3, 1 << 22, form);
        check_equal_terms(context, 1, 17, 1 << 20, form);
    }
}

KERNEL_TEST(gemm, long_sums_keep_infinities)
{
    attnkit_gemm_args args = gemm_of_ones(1, 2, 40000);
    ref_set(&args.b, AT(5, 1), INFINITY);
    CHECK_OK(attnkit_gemm(test_context(isa, 1), &args));
    CHECK_WITHIN(&args.out, ((const double[]){40000, INFINITY}), 0);
}
