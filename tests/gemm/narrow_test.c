/* Quantised weights and narrow arithmetic through the public calls, on each kernel by name. */
#include "gemm/cases.h"

typedef struct {
    attnkit_context *context;
    const ak_gemm_kernel *kernel;
    int32_t dtype;
} subject;

/* Wide enough for every narrow kernel to suit, with a last panel that is not full. */
enum { COLUMNS = 35 };

static attnkit_gemm_args product_of(const subject *s, int64_t m, int64_t k)
{
    test_describe("%s, %s, M %d, K %d", s->kernel->head.name, attnkit_dtype_name(s->dtype), (int)m,
                  (int)k);
    return (attnkit_gemm_args){.struct_size = sizeof(attnkit_gemm_args),
                               .a = test_tensor(ATTNKIT_F32, SHAPE(m, k)),
                               .b = test_tensor(s->dtype, SHAPE(COLUMNS, k)),
                               .out = test_tensor(ATTNKIT_F32, SHAPE(m, COLUMNS)),
                               .transpose_b = true,
                               .precision = ATTNKIT_PRECISION_F32 + (int)s->kernel->head.precision};
}

static void run(const subject *s, const attnkit_gemm_args *args)
{
    const attnkit_gemm_args packed = gemm_with_packed_b(s->context, *args);
    CHECK_OK(attnkit_gemm(s->context, &packed));
    CHECK(strcmp(attnkit_last_kernel(), s->kernel->head.name) == 0, "ran %s",
          attnkit_last_kernel());
}

static void check_class(const subject *s, const attnkit_gemm_args *args)
{
    static const double class_errors[] = {TEST_TOLERANCE, 1e-3, 6e-3, 2e-2};
    double *expected = test_doubles_like(&args->out);
    ref_gemm(args, expected, NULL);
    run(s, args);
    double error = 0;
    double size = 0;
    for (int64_t i = 0; i < ref_count(&args->out); i++) {
        error = hypot(error, ref_get_flat(&args->out, i) - expected[i]);
        size = hypot(size, expected[i]);
    }
    CHECK(error <= class_errors[s->kernel->head.precision] * size, "error %g in %g", error, size);
}

static void scale_values(const attnkit_tensor *t, double factor)
{
    for (int64_t i = 0; i < ref_count(t); i++)
        ref_set_flat(t, i, ref_get_flat(t, i) * factor);
}

static void holds_its_class_at_any_scale(const subject *s, int64_t m)
{
    static const double factors[] = {1, 1e-12, 1e12, 1e-25};
    rng r = rng_for_round(s->dtype);
    const attnkit_gemm_args args = product_of(s, m, 256);
    for (int64_t i = 0; i < (test_is_reduced() ? 2 : COUNT_OF(factors)); i++) {
        test_fill_normal(&r, &args.a);
        test_fill_normal(&r, &args.b);
        scale_values(&args.a, factors[i]);
        if (!ak_is_quantised(s->dtype) && s->dtype != ATTNKIT_F16)
            scale_values(&args.b, i < 3 ? factors[i] : 1e25);
        check_class(s, &args);
    }
}

/* Every byte of each block is `byte`, and then its f16 scales are 1. Floats are all 100. */
static void fill_weights(const attnkit_tensor *b, int byte)
{
    if (!ak_is_quantised(b->dtype)) {
        test_fill(b, byte & 0x80 ? -100 : 100);
        return;
    }
    const int64_t size = ak_element_bytes(b->dtype);
    const bool has_mins = b->dtype == ATTNKIT_Q4_K || b->dtype == ATTNKIT_Q5_K;
    for (int64_t i = 0; i < ak_elements(b->dtype, ref_count(b)); i++) {
        char *block = memset((char *)b->data + i * size, byte, (size_t)size);
        char *scales = block + (b->dtype == ATTNKIT_Q6_K ? size - 2 : 0);
        const attnkit_tensor halves = attnkit_tensor_1d(scales, ATTNKIT_F16, 1 + has_mins);
        test_fill(&halves, 1);
        if (b->dtype == ATTNKIT_Q6_K)
            memset(scales - 16, 0x80, 16);
    }
}

/* Codes at each end of their range, q8_0's -128 among them, against a's largest in each sign. */
static void nothing_saturates(const subject *s, int64_t m)
{
    static const int bytes[] = {0xFF, 0x80, 0x00, 0x7F};
    const attnkit_gemm_args args = product_of(s, m, 256);
    for (int64_t i = 0; i < COUNT_OF(bytes); i++) {
        fill_weights(&args.b, bytes[i]);
        const double weight = ref_get_flat(&args.b, 0);
        for (int sign = -1; sign <= 1; sign += 2) {
            test_fill(&args.a, sign * 4096);
            run(s, &args);
            double sum = 0;
            for (int64_t k = 0; k < 256; k++)
                sum += sign * 4096 * ref_get_flat(&args.b, k);
            /* Equal values round to their scale's full code, or for int16 to one of 2894. */
            const double bound = 4096 * 256 * fmax(fabs(weight), fabs(sum) / 4096 / 256) * 4e-4;
            for (int64_t j = 0; j < ref_count(&args.out); j++)
                CHECK(fabs(ref_get_flat(&args.out, j) - sum) <= bound, "bytes %x: %g; expected %g",
                      bytes[i], ref_get_flat(&args.out, j), sum);
        }
    }
}

/* A block of equal values may have a scale of 0, and its value in its mins. */
static void mins_count_without_a_scale(const subject *s, int64_t m)
{
    if (s->dtype != ATTNKIT_Q4_K && s->dtype != ATTNKIT_Q5_K)
        return;
    const attnkit_gemm_args args = product_of(s, m, 512);
    test_fill(&args.a, 1);
    fill_weights(&args.b, 0xFF);
    for (int64_t j = 0; j < COLUMNS; j++)
        memset(ref_address(&args.b, AT(j, 0)), 0, 2);
    for (int64_t j = 0; j < COLUMNS; j += 2)
        memset(ref_address(&args.b, AT(j, 256)), 0, 2);
    check_class(s, &args);
}

static void one_outlier_leaves_the_rest(const subject *s)
{
    const attnkit_gemm_args args = product_of(s, 1, 512);
    test_fill(&args.a, 1);
    ref_set_flat(&args.a, 0, 1e4);
    fill_weights(&args.b, 0xFF);
    for (int64_t j = 0; j < COLUMNS; j++)
        memset(ref_address(&args.b, AT(j, 0)), 0, (size_t)attnkit_dtype_bytes(s->dtype, 256));
    check_class(s, &args);
}

static void zeros_and_nans_show(const subject *s)
{
    rng r = rng_for_round(0);
    const attnkit_gemm_args args = product_of(s, 4, 256);
    test_fill_normal(&r, &args.a);
    test_fill_normal(&r, &args.b);
    const attnkit_tensor zeros = attnkit_tensor_select(args.a, 0, 0);
    test_fill(&zeros, 0);
    ref_set(&args.a, AT(1, rng_int(&r, 0, 255)), NAN);
    ref_set(&args.a, AT(2, rng_int(&r, 0, 255)), -INFINITY);
    memset(ref_address(&args.b, AT(COLUMNS - 1, 255)), 0xFF, test_element_bytes(s->dtype));
    run(s, &args);
    for (int64_t j = 0; j < COLUMNS - 1; j++) {
        CHECK(ref_get(&args.out, AT(0, j)) == 0, "zeros gave %g", ref_get(&args.out, AT(0, j)));
        CHECK(isnan(ref_get(&args.out, AT(1, j))), "a NaN was lost");
        CHECK(!isfinite(ref_get(&args.out, AT(2, j))), "an infinity was lost");
        CHECK(isfinite(ref_get(&args.out, AT(3, j))), "a NaN reached another row or column");
    }
    CHECK(isnan(ref_get(&args.out, AT(3, COLUMNS - 1))), "a NaN among the weights was lost");
}

static void check_pitfalls(attnkit_context *context, const ak_gemm_kernel *kernel)
{
    const bool is_plain_f32 =
        kernel->head.precision == AK_PRECISION_F32 && kernel->dtypes == AK_FLOATS;
    for (int32_t dtype = 0; !is_plain_f32 && kernel->dtypes >> dtype; dtype++) {
        const subject s = {context, kernel, dtype};
        if (!ak_dtype_in(dtype, kernel->dtypes))
            continue;
        for (int64_t m = 1; m <= 5; m += 4) {
            holds_its_class_at_any_scale(&s, m);
            nothing_saturates(&s, m);
            mins_count_without_a_scale(&s, m);
        }
        one_outlier_leaves_the_rest(&s);
        zeros_and_nans_show(&s);
        arena_reset();
    }
}

KERNEL_TEST(kernels, gemm_narrow_pitfalls) { gemm_on_each_kernel(isa, check_pitfalls); }

/* The f32 kernels for float weights differ in the columns that suit them. */
static void check_is_chosen(attnkit_context *context, const ak_gemm_kernel *kernel)
{
    static const int64_t columns[] = {2, 16, 64, 48};
    const int32_t dtype = __builtin_ctz(kernel->dtypes);
    for (int64_t i = 0; i < COUNT_OF(columns); i++) {
        attnkit_gemm_args args = product_of(&(subject){context, kernel, dtype}, 1, 32);
        args.b = test_tensor(dtype, SHAPE(columns[i], 32));
        args.out = test_tensor(ATTNKIT_F32, SHAPE(1, columns[i]));
        args = gemm_with_packed_b(context, args);
        CHECK_OK(attnkit_gemm(context, &args));
        if (strcmp(attnkit_last_kernel(), kernel->head.name) == 0)
            return;
    }
    CHECK(false, "no call reaches it");
}

KERNEL_TEST(kernels, gemm_reaches_each) { gemm_on_each_kernel(isa, check_is_chosen); }

static void check_feature_is_needed(attnkit_context *context, const ak_gemm_kernel *kernel)
{
    if (!kernel->head.features)
        return;
    const subject s = {context, kernel, __builtin_ctz(kernel->dtypes)};
    const attnkit_gemm_args args = gemm_with_packed_b(context, product_of(&s, 1, 32));
    attnkit_context *without = test_context_without(attnkit_context_isa(context), 1, ~0U);
    CHECK_REFUSED(attnkit_gemm(without, &args), ATTNKIT_ERROR_UNSUPPORTED, "has turned off");
    CHECK_UNTOUCHED(&args.out);
}

KERNEL_TEST(kernels, gemm_needs_its_features) { gemm_on_each_kernel(isa, check_feature_is_needed); }
