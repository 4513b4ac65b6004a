/* Each of GEMM's kernels on its own, against a scalar model of core/gemm_kernels.h. */
#include "gemm/cases.h"

typedef struct {
    rng *r;
    const ak_gemm_kernel *kernel;
    attnkit_tensor a, b; /* [rows,K] f32 and [N,K] */
    ak_gemm_source plain, source;
} trial;

static ak_gemm_source source_of(const attnkit_tensor *b)
{
    return (ak_gemm_source){b->data,     b->dtype,      false,        b->shape[1],
                            b->shape[0], b->strides[1], b->strides[0]};
}

/* Calls `move` for each slice of each panel. */
static void move_all(const trial *t, const ak_gemm_source *plain,
                     void (*move)(const ak_gemm_source *, const ak_gemm_source *))
{
    const ak_gemm_layout layout = t->kernel->layout(plain->dtype, plain->depth);
    for (int64_t j = 0; j < plain->width; j += t->kernel->panel_width)
        for (int64_t k = 0; k < plain->depth; k += AK_GEMM_SLICE) {
            ak_gemm_source part = *plain;
            ak_gemm_source packed = t->source;
            part.data += j * part.n_stride + ak_elements(part.dtype, k) * part.k_stride;
            packed.data += j * layout.column_bytes + k / AK_GEMM_SLICE * layout.slice_bytes;
            packed.depth = part.depth = ak_min(AK_GEMM_SLICE, plain->depth - k);
            packed.width = part.width = ak_min(t->kernel->panel_width, plain->width - j);
            move(&packed, &part);
        }
}

/* The most that a kernel's rounding moves value k of a row: half a step of a scale per 32 values
 * for int8, and for int16 of one that the slice's norm bounds. int16 rescales blocks in three
 * roundings, by a norm that it estimates from their scales: for random codes, at most four times
 * too high. */
static double rounding_of(const trial *t, const attnkit_tensor *x, const double *row, int64_t k)
{
    const bool is_int8 = t->kernel->head.precision == AK_PRECISION_INT8;
    if (t->kernel->head.precision == AK_PRECISION_F32 || (is_int8 && ak_is_quantised(x->dtype)))
        return 0;
    const int64_t run = is_int8 ? 32 : AK_GEMM_SLICE;
    double size = 0;
    for (int64_t i = k / run * run; i < ak_min(k / run * run + run, x->shape[1]); i++)
        size = is_int8 ? fmax(size, fabs(row[i])) : hypot(size, row[i]);
    return size / (is_int8 ? 127 : 32767) * 0.505 *
           (ak_is_quantised(x->dtype) ? 3 * 4 * 32767 / 46310.0 : 1);
}

typedef struct {
    double *values, *moved;
} modelled;

static modelled model_of(const trial *t, const attnkit_tensor *x)
{
    const int64_t depth = x->shape[1];
    const modelled m = {test_doubles_like(x), test_doubles_like(x)};
    for (int64_t i = 0; i < ref_count(x); i++)
        m.values[i] = ref_get_flat(x, i);
    for (int64_t i = 0; i < ref_count(x); i++)
        m.moved[i] = i % depth % 32 ? m.moved[i - 1]
                                    : rounding_of(t, x, m.values + i / depth * depth, i % depth);
    return m;
}

static void pack_and_unpack(trial *t)
{
    const int64_t column_bytes = t->kernel->layout(t->b.dtype, t->plain.depth).column_bytes;
    const int64_t bytes = ak_round_up(t->plain.width, t->kernel->panel_width) * column_bytes;
    t->source.data = arena_alloc(bytes);
    t->source.n_stride = column_bytes;
    t->source.k_stride = 0;
    move_all(t, &t->plain, t->kernel->pack);
    arena_freeze(t->source.data);

    const attnkit_tensor back = test_tensor_any_layout(t->r, t->b.dtype, 2, t->b.shape);
    const ak_gemm_source view = source_of(&back);
    move_all(t, &view, t->kernel->unpack);
    const modelled b = model_of(t, &t->b);
    double most = 0;
    for (int64_t i = 0; i < ref_count(&back); i++)
        most = fmax(most, b.moved[i]);
    if (most == 0 || ak_is_quantised(back.dtype))
        CHECK_SAME_BITS(&back, &t->b);
    else
        CHECK_WITHIN(&back, b.values, most);
}

/* Rows `first` on of 0.5 * a @ b + addend. Every buffer has just the size that is promised. */
static attnkit_tensor multiply(const trial *t, int64_t first, int64_t rows,
                               const attnkit_tensor *addend)
{
    const ak_gemm_kernel *kernel = t->kernel;
    const int64_t depth = t->plain.depth;
    char *a = arena_alloc(ak_ceil_div(depth, AK_GEMM_SLICE) * rows * kernel->a_bytes);
    for (int64_t k = 0; k < depth; k += AK_GEMM_SLICE)
        for (int64_t i = 0; i < rows; i++) {
            char *to = a + (k / AK_GEMM_SLICE * rows + i) * kernel->a_bytes;
            const float *row = (const float *)ref_address(&t->a, AT(first + i, k));
            const int64_t count = ak_min(AK_GEMM_SLICE, depth - k);
            if (kernel->round_a)
                kernel->round_a(to, row, count, t->b.dtype);
            else
                memcpy(memset(to, 0, (size_t)kernel->a_bytes), row, (size_t)count * sizeof *row);
        }
    const ak_gemm_route route = kernel->route(&t->source, rows);
    const attnkit_tensor c = test_tensor(ATTNKIT_F32, SHAPE(rows, addend->shape[1]));
    const int64_t extent = ak_min(ak_max(depth, 32), AK_GEMM_SLICE);
    ak_gemm_product p = {.rows = rows,
                         .alpha = 0.5F,
                         .addend_pitch = c.shape[1],
                         .c_pitch = c.shape[1],
                         .scratch = arena_alloc_after_guard(extent * AK_GEMM_SCRATCH_PER_K)};
    const int64_t slice_bytes = t->source.is_packed
                                    ? kernel->layout(t->b.dtype, depth).slice_bytes
                                    : ak_elements(t->b.dtype, AK_GEMM_SLICE) * t->plain.k_stride;
    for (int64_t j = 0; j < t->plain.width; j += route.width)
        for (int64_t k = 0; k < depth; k += route.depth) {
            const int64_t within = k % AK_GEMM_SLICE;
            p.b = t->source;
            p.b.data += j * p.b.n_stride + k / AK_GEMM_SLICE * slice_bytes + within * p.b.k_stride;
            p.b.width = ak_min(route.width, t->plain.width - j);
            p.b.depth = ak_min(route.depth, depth - k);
            p.next = p.b;
            p.a = a + k / AK_GEMM_SLICE * rows * kernel->a_bytes + within * (int64_t)sizeof(float);
            p.c = (float *)c.data + j;
            p.addend = k ? p.c : (const float *)ref_address(addend, AT(first, j));
            route.multiply(&p);
        }
    return attnkit_tensor_slice(c, 1, 0, t->plain.width);
}

static void check_product(const trial *t, const attnkit_tensor *c, const attnkit_tensor *addend)
{
    const modelled a = model_of(t, &t->a);
    const modelled b = model_of(t, &t->b);
    const int64_t depth = t->plain.depth;
    for (int64_t i = 0; i < c->shape[0]; i++)
        for (int64_t j = 0; j < c->shape[1]; j++) {
            double sum = ref_get(addend, AT(i, j));
            double sizes = fabs(sum);
            double moved = 0;
            for (int64_t x = i * depth, y = j * depth; x < (i + 1) * depth; x++, y++) {
                sum += 0.5 * a.values[x] * b.values[y];
                sizes += 0.5 * fabs(a.values[x] * b.values[y]);
                moved += 0.5 * (a.moved[x] * (fabs(b.values[y]) + b.moved[y]) +
                                b.moved[y] * fabs(a.values[x]));
            }
            const double bound = moved + sizes * (double)(depth + 8) * 0x1p-24;
            CHECK(fabs(ref_get(c, AT(i, j)) - sum) <= bound,
                  "c[%d,%d] is %g; expected %g within %g", (int)i, (int)j, ref_get(c, AT(i, j)),
                  sum, bound);
        }
}

static bool make_trial(trial *t, int32_t dtype, int64_t rows)
{
    const int64_t block = ak_element_values(dtype);
    const int64_t depth = block * rng_int(t->r, 1, ak_max(RNG_PICK(t->r, 70, 300, 600) / block, 1));
    const int64_t width = rng_int(t->r, 1, RNG_PICK(t->r, 16, 70, 70));
    t->a = test_tensor(ATTNKIT_F32, SHAPE(rows, depth));
    t->b = rng_one_in(t->r, 2) ? test_tensor(dtype, SHAPE(width, depth))
                               : test_tensor_any_layout(t->r, dtype, SHAPE(width, depth));
    t->source = t->plain = source_of(&t->b);
    t->source.is_packed = !rng_one_in(t->r, 3);
    return !t->kernel->suits || t->kernel->suits(&t->source, t->source.is_packed ? 0 : rows);
}

static void check_trial(trial *t, int32_t dtype, int64_t rows)
{
    while (!make_trial(t, dtype, rows))
        arena_reset();
    test_describe("%s, %s, %d x %d x %d, packed %d", t->kernel->head.name,
                  attnkit_dtype_name(dtype), (int)rows, (int)t->plain.width, (int)t->plain.depth,
                  t->source.is_packed);
    test_fill_normal(t->r, &t->a);
    test_fill_normal(t->r, &t->b);
    if (t->source.is_packed)
        pack_and_unpack(t);
    const attnkit_tensor addend =
        test_tensor(ATTNKIT_F32, SHAPE(rows, ak_round_up(t->plain.width, t->kernel->panel_width)));
    test_fill_normal(t->r, &addend);
    const attnkit_tensor c = multiply(t, 0, rows, &addend);
    check_product(t, &c, &addend);
    if (t->source.is_packed) {
        const int64_t row = rng_int(t->r, 0, rows - 1);
        const attnkit_tensor alone = multiply(t, row, 1, &addend);
        const attnkit_tensor in_batch = attnkit_tensor_slice(c, 0, row, row + 1);
        CHECK_SAME_BITS(&alone, &in_batch);
    }
    arena_reset();
}

/* Every dtype meets every height of the tile, and then more rows than the thin routes take. */
static void check_kernel(attnkit_context *context, const ak_gemm_kernel *kernel)
{
    (void)context;
    int64_t round = 0;
    for (int64_t pass = 0; pass < test_rounds(3); pass++)
        for (int32_t dtype = 0; kernel->dtypes >> dtype; dtype++)
            for (int64_t i = 1; ak_dtype_in(dtype, kernel->dtypes) && i <= kernel->strip_rows + 2;
                 i++) {
                rng r = rng_for_round(round++);
                const bool is_tall = i == kernel->strip_rows + 2;
                const int64_t tall = ak_is_quantised(dtype) ? 25 : 65;
                check_trial(&(trial){.r = &r, .kernel = kernel}, dtype, is_tall ? tall + pass : i);
            }
}

KERNEL_TEST(kernels, gemm) { gemm_on_each_kernel(isa, check_kernel); }
