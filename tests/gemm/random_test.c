/* Random GEMM calls against the reference, and against themselves on other threads. */
#include "gemm/cases.h"

enum { MAX_STEPS = 6 };

typedef struct {
    int64_t m, n, k;
    int32_t batch_rank;
    attnkit_dtype format; /* of b, or none for any float */
    attnkit_precision precision;
    int64_t experts; /* or 0 for no b_index */
} sizes;

typedef struct {
    attnkit_gemm_args args;
    attnkit_epilogue_step steps[MAX_STEPS];
} gemm_case;

/* Half are contiguous, since the fastest routes need a dense axis. */
static attnkit_tensor random_tensor(rng *r, int32_t rank, const int64_t *shape)
{
    const attnkit_dtype dtype = rng_one_in(r, 2) ? ATTNKIT_F32 : rng_float_dtype(r);
    return rng_one_in(r, 2) ? test_tensor(dtype, rank, shape)
                            : test_tensor_any_layout(r, dtype, rank, shape);
}

static attnkit_tensor random_input(rng *r, int32_t rank, const int64_t *shape)
{
    const attnkit_tensor t = random_tensor(r, rank, shape);
    test_fill_normal(r, &t);
    return t;
}

/* Any shape that broadcasts against `out`. */
static attnkit_tensor random_extra(rng *r, const attnkit_tensor *out)
{
    const int32_t rank = (int32_t)rng_int(r, 0, out->rank);
    int64_t shape[ATTNKIT_MAX_RANK];
    for (int32_t axis = 0; axis < rank; axis++)
        shape[axis] = rng_one_in(r, 4) ? 1 : out->shape[out->rank - rank + axis];
    return random_input(r, rank, shape);
}

static void random_matrices(attnkit_gemm_args *args, rng *r, sizes s)
{
    const int32_t rank = s.batch_rank + 2;
    const int32_t dropped = (int32_t)rng_int(r, 0, s.batch_rank);
    const int32_t a_skips = rng_one_in(r, 4) ? dropped : 0;
    const int32_t b_skips = a_skips ? 0 : dropped;
    int64_t a[ATTNKIT_MAX_RANK];
    int64_t b[ATTNKIT_MAX_RANK];
    int64_t out[ATTNKIT_MAX_RANK];
    for (int32_t axis = 0; axis < s.batch_rank; axis++) {
        const int64_t size = rng_one_in(r, 40) ? 0 : rng_int(r, 2, s.batch_rank > 2 ? 2 : 3);
        a[axis] = axis < a_skips || rng_one_in(r, 4) ? 1 : size;
        b[axis] = axis < b_skips || rng_one_in(r, 3) ? 1 : size;
        out[axis] = a[axis] == 1 ? b[axis] : a[axis];
    }
    args->transpose_a = rng_one_in(r, 3);
    args->transpose_b = s.format || rng_one_in(r, 2);
    a[rank - 2 + args->transpose_a] = out[rank - 2] = s.m;
    b[rank - 1 - args->transpose_b] = out[rank - 1] = s.n;
    a[rank - 1 - args->transpose_a] = b[rank - 2 + args->transpose_b] = s.k;
    args->a = random_input(r, rank - a_skips, a + a_skips);
    args->b = s.format ? test_input(r, s.format, rank - b_skips, b + b_skips)
                       : random_input(r, rank - b_skips, b + b_skips);
    args->out = random_tensor(r, rank, out);
}

/* As random_matrices, for a mixture of experts. Any of a's axes may be broadcast. */
static void random_experts(attnkit_gemm_args *args, rng *r, sizes s)
{
    const int32_t rank = s.batch_rank + 2;
    int64_t out[ATTNKIT_MAX_RANK];
    int64_t stored[ATTNKIT_MAX_RANK];
    for (int32_t axis = 0; axis < rank - 1; axis++) {
        out[axis] = axis == 0 ? s.m : rng_int(r, 1, 3);
        stored[axis] = rng_one_in(r, axis == 0 ? 8 : 2) ? 1 : out[axis];
    }
    out[rank - 1] = s.n;
    stored[rank - 1] = s.k;
    args->a = random_input(r, rank, stored);
    for (int32_t axis = 0; axis < rank - 1; axis++) {
        args->a.shape[axis] = out[axis];
        args->a.strides[axis] *= stored[axis] != 1;
    }
    args->transpose_a = rng_one_in(r, 4);
    if (args->transpose_a)
        args->a = attnkit_tensor_transpose(args->a, rank - 2, rank - 1);
    args->transpose_b = s.format || rng_one_in(r, 2);
    const int64_t b[] = {s.experts, args->transpose_b ? s.n : s.k, args->transpose_b ? s.k : s.n};
    args->b = s.format ? test_input(r, s.format, 3, b) : random_input(r, 3, b);
    args->out = random_tensor(r, rank, out);
    args->b_index = test_tensor_any_layout(r, rng_index_dtype(r), rank - 1, out);
    gemm_route_rows(r, &args->b_index, s.experts);
}

/* Keeps each step well conditioned, so that the tolerance for unit-normal inputs applies: div gets
 * a divisor near 2, and pow and exp a bounded argument. floor, which jumps, has its own test. */
static int64_t add_random_step(attnkit_epilogue_step *steps, rng *r, const attnkit_tensor *out)
{
    attnkit_epilogue_step step = {.op = (int32_t)rng_int(r, ATTNKIT_STEP_ADD, ATTNKIT_STEP_STORE),
                                  .scalar = (float)RNG_PICK(r, 3, 4, 5) / 2};
    if (step.op >= ATTNKIT_STEP_FLOOR) {
        step.op = ATTNKIT_STEP_STORE;
        step.tensor = random_tensor(r, out->rank, out->shape);
    } else if (step.op == ATTNKIT_STEP_DIV || step.op == ATTNKIT_STEP_POW) {
        if (rng_one_in(r, 2)) {
            step.tensor = random_extra(r, out);
            test_fill_values(&step.tensor, VALUES(1.5, 2, 2.25, 1, 3, 1.75, 2.5));
        }
    } else if (step.op < ATTNKIT_STEP_POW && !rng_one_in(r, 4)) {
        step.tensor = rng_one_in(r, 4) ? *out : random_extra(r, out);
    }
    const bool needs_bound = step.op == ATTNKIT_STEP_POW || step.op == ATTNKIT_STEP_EXP;
    steps[0] = (attnkit_epilogue_step){.op = ATTNKIT_STEP_SIGMOID};
    steps[needs_bound] = step;
    return 1 + needs_bound;
}

/* Values that int8 rounds to themselves, so that its results meet the f32 tolerance: whole numbers
 * times a power of two, with 127 among each 32. */
static void fill_with_exact_codes(rng *r, const attnkit_gemm_args *args)
{
    const attnkit_tensor a =
        args->transpose_a ? attnkit_tensor_transpose(args->a, args->a.rank - 2, args->a.rank - 1)
                          : args->a;
    for (int64_t i = 0; i < ref_count(&a); i++)
        ref_set_flat(&a, i, (double)(i % 32 == 5 ? 127 : rng_int(r, -127, 127)) / 64);
}

static void random_case(gemm_case *c, rng *r, sizes s)
{
    attnkit_gemm_args *args = &c->args;
    *args = (attnkit_gemm_args){.struct_size = sizeof *args};
    (s.experts ? random_experts : random_matrices)(args, r, s);
    args->precision = (int32_t)s.precision;
    if (s.precision)
        fill_with_exact_codes(r, args);
    if (!rng_one_in(r, 4))
        args->bias = rng_one_in(r, 6) ? args->out : random_extra(r, &args->out);
    args->has_beta = rng_one_in(r, 3);
    args->beta = args->has_beta ? (float)RNG_PICK(r, 0, -2, 1, 3) / 2 : 0;

    int64_t count = 0;
    for (int64_t left = RNG_PICK(r, 0, 0, 0, 1, 2, 3); left > 0; left--)
        count += add_random_step(c->steps + count, r, &args->out);
    gemm_set_epilogue(args, c->steps, count);
    if (count > 0 || rng_one_in(r, 3))
        args->alpha = (rng_one_in(r, 2) ? 1.0F : -1.0F) / sqrtf((float)s.k + 1);

    bool reads_out = args->bias.data == args->out.data && (args->beta != 0 || !args->has_beta);
    for (int64_t i = 0; i < count; i++)
        reads_out |= c->steps[i].tensor.data == args->out.data;
    if (reads_out)
        test_fill_normal(r, &args->out);
}

static void check_against_reference(attnkit_context *context, const gemm_case *c,
                                    const attnkit_gemm_args *args)
{
    double *expected = test_doubles_like(&args->out);
    double *stored[MAX_STEPS] = {0};
    for (int32_t i = 0; i < args->epilogue_count; i++)
        if (c->steps[i].op == ATTNKIT_STEP_STORE)
            stored[i] = test_doubles_like(&args->out);
    ref_gemm(&c->args, expected, stored);
    CHECK_OK(attnkit_gemm(context, args));
    CHECK_CLOSE(&args->out, expected);
    for (int32_t i = 0; i < args->epilogue_count; i++)
        if (stored[i])
            CHECK_CLOSE(&c->steps[i].tensor, stored[i]);
}

static void run_random_case(attnkit_isa isa, rng *r, sizes s)
{
    gemm_case c;
    random_case(&c, r, s);
    const bool packs = rng_one_in(r, 3);
    test_describe("M %" PRId64 ", N %" PRId64 ", K %" PRId64 ", packed %d, %" PRId32 " steps", s.m,
                  s.n, s.k, packs, c.args.epilogue_count);
    const attnkit_gemm_args args =
        packs ? gemm_with_packed_b(test_context(isa, 2), c.args) : c.args;
    const attnkit_tensor before = test_clone(&args.out);
    check_against_reference(test_context(isa, 1), &c, &args);
    const attnkit_tensor serial = test_clone(&args.out);

    const int32_t threads = (int32_t)RNG_PICK(r, 2, 3, 8);
    attnkit_context *host = test_host_context(isa, threads);
    size_t size = 0;
    CHECK_OK(attnkit_gemm_workspace_size(host, &args, &size));
    test_give_workspace(host, size);
    attnkit_context *contexts[] = {host, test_context(isa, threads)};
    for (int64_t i = 0; i < COUNT_OF(contexts); i++) {
        test_copy_bits(&args.out, &before);
        CHECK_OK(attnkit_gemm(contexts[i], &args));
        CHECK_SAME_BITS(&args.out, &serial);
    }
    arena_reset();
}

KERNEL_TEST(gemm, random_small_calls)
{
    for (int64_t round = 0; round < test_rounds(900); round++) {
        rng r = rng_for_round(round);
        const int32_t batch_rank = (int32_t)RNG_PICK(&r, 0, 0, 0, 1, 1, 2, 4);
        const int64_t most = batch_rank > 1 ? 18 : 70;
        const int64_t m = rng_int(&r, 0, rng_one_in(&r, 2) ? 17 : most);
        const int64_t n = rng_one_in(&r, 6) ? 32 : rng_int(&r, 0, most);
        run_random_case(isa, &r, (sizes){m, n, rng_int(&r, 0, most), .batch_rank = batch_rank});
    }
}

static sizes sizes_of(const int64_t shape[4])
{
    return (sizes){shape[0], shape[1], shape[2], .batch_rank = (int32_t)shape[3]};
}

/* Each is long enough in one or two sizes to cross the limits of slices, spans and blocks. */
KERNEL_TEST(gemm, random_calls_across_blocks)
{
    static const int64_t shapes[][4] = {
        {1, 70, 1100, 0},  {2, 2100, 20, 0},   {7, 33, 1030, 0},   {300, 17, 20, 0},
        {600, 2, 270, 0},  {70, 64, 260, 0},   {16, 20, 5000, 0},  {3, 130, 300, 1},
        {40, 2100, 17, 0}, {150, 130, 530, 0}, {300, 1100, 3, 0},  {100, 64, 300, 1},
        {1, 3, 80000, 0},  {31, 96, 2400, 0},  {3, 1030, 1030, 0}, {200, 15, 300, 0}};
    const int64_t usable = test_is_reduced() ? 7 : COUNT_OF(shapes);
    for (int64_t round = 0; round < test_rounds(112); round++) {
        rng r = rng_for_round(round);
        run_random_case(isa, &r, sizes_of(shapes[round % usable]));
    }
}

/* Columns for which AVX-512 has 48 in a slab, in place of 64. With a long K the sums of
 * all slabs are kept at once, and 1630 packed columns are more than a block holds. */
KERNEL_TEST(gemm, random_calls_on_wide_panels)
{
    static const int64_t shapes[][4] = {{5, 48, 30, 2},   {2, 239, 40, 1},  {26, 144, 9, 1},
                                        {66, 225, 7, 0},  {12, 1630, 5, 0}, {4, 129, 600, 0},
                                        {97, 47, 800, 0}, {100, 1630, 1, 0}};
    const int64_t usable = test_is_reduced() ? 4 : COUNT_OF(shapes);
    for (int64_t round = 0; round < test_rounds(64); round++) {
        rng r = rng_for_round(round);
        run_random_case(isa, &r, sizes_of(shapes[round % usable]));
    }
}

KERNEL_TEST(gemm, random_calls_on_quantised_weights)
{
    static const int64_t shapes[][4] = {{3, 20, 64, 2},    {9, 70, 300, 0},   {2, 40, 520, 1},
                                        {30, 70, 40, 1},   {400, 66, 300, 0}, {5, 2200, 40, 0},
                                        {130, 5, 4200, 0}, {70, 9, 16000, 0}, {3, 20, 33100, 0}};
    for (int64_t round = 0; round < test_rounds(126); round++) {
        rng r = rng_for_round(round);
        const int64_t *most = shapes[round % (round < 27 && !test_is_reduced() ? 9 : 4)];
        sizes s = {.m = rng_int(&r, most[0] / 2, most[0]),
                   .n = rng_int(&r, most[1] * 3 / 4, most[1]),
                   .batch_rank = (int32_t)most[3],
                   .format = gemm_any_format(&r),
                   .precision = rng_one_in(&r, 3) ? 0 : ATTNKIT_PRECISION_INT8};
        /* Without a byte dot product, q8_0 runs as int16, which rounds other values exactly. */
        s.precision = s.format == ATTNKIT_Q8_0 ? 0 : s.precision;
        s.k = ak_round_up(rng_one_in(&r, 20) ? 0 : most[2], ak_element_values(s.format));
        run_random_case(isa, &r, s);
    }
}

KERNEL_TEST(gemm_experts, random_calls)
{
    /* The most rows, columns, values of K, further axes and experts. */
    static const int64_t shapes[][5] = {
        {9, 40, 40, 1, 5},    {70, 70, 70, 0, 3},   {3, 18, 18, 4, 40},
        {8, 70, 520, 2, 4},   {420, 66, 300, 0, 2}, {6, 2200, 40, 1, 3},
        {90, 20, 4200, 1, 3}, {5, 20, 33100, 1, 2}, {3000, 3, 5, 1, 2500}};
    for (int64_t round = 0; round < test_rounds(200); round++) {
        rng r = rng_for_round(round);
        const int64_t *most = shapes[round % (round < 27 && !test_is_reduced() ? 9 : 4)];
        sizes s = {.m = rng_one_in(&r, 30) ? 0 : rng_int(&r, most[0] / 2, most[0]),
                   .n = rng_one_in(&r, 30) ? 0 : rng_int(&r, most[1] / 4, most[1]),
                   .k = rng_one_in(&r, 20) ? 0 : most[2],
                   .batch_rank = (int32_t)most[3],
                   .experts = rng_int(&r, most[4] / 2, most[4])};
        if (rng_one_in(&r, 2) && most[4] < 100) {
            s.format = gemm_any_format(&r);
            s.precision =
                s.format == ATTNKIT_Q8_0 || rng_one_in(&r, 3) ? 0 : ATTNKIT_PRECISION_INT8;
            s.k = ak_round_up(s.k, ak_element_values(s.format));
        }
        run_random_case(isa, &r, s);
    }
}
