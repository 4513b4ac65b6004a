/* The loops over one block: K in spans that fit scratch, then groups of columns, then chunks. */
#include "core/row_kernels.h"
#include "ops/gemm/plan.h"

/* Rows of an unpacked `b` that a thin product sweeps along at once, and how many bytes ahead it
 * prefetches in each. */
#define SWEPT_ROWS INT64_C(16)
#define SWEEP_AHEAD INT64_C(256)

/* The part of K that is in scratch. */
typedef struct {
    const ak_gemm_block *block;
    const ak_gemm_problem *problem;
    const ak_gemm_kernels *kernels;
    const char *b; /* this matrix of the batch */
    float *out;    /* the block's first element, if the kernel writes there */
    int64_t first, end;
} span;

static void load_a(const span *s)
{
    const ak_gemm_block *block = s->block;
    const attnkit_tensor *a = &s->problem->a;
    char *rows[AK_GEMM_TILE_ROWS];
    for (int64_t row = 0; row < block->rows; row += AK_GEMM_TILE_ROWS) {
        const int64_t count = ak_min(AK_GEMM_TILE_ROWS, block->rows - row);
        float *to = block->a + row * AK_GEMM_A_PITCH;
        for (int64_t k = s->first; k < s->end; k += AK_GEMM_CHUNK) {
            const ak_row_format format = {a->dtype, ak_min(AK_GEMM_CHUNK, s->end - k),
                                          a->strides[AK_GEMM_LAST]};
            ak_gemm_list_rows(rows, &s->problem->axes, a, block->batch, block->first_row + row,
                              count, k);
            block->plan->kernels->row->load(to, AK_GEMM_A_PITCH, (const char *const *)rows, count,
                                            &format);
            to += block->rows * AK_GEMM_A_PITCH;
        }
    }
}

/* From here on, `column` counts from the block's first. */

static float *sums_at(const span *s, int64_t column)
{
    /* When each group is finished before the next starts, all use the same warm memory. */
    const ak_gemm_plan *plan = s->block->plan;
    const bool outlive =
        plan->block_depth < s->problem->depth || plan->route == AK_ROUTE_STREAM_ROWS;
    const int64_t within = column & (AK_GEMM_GROUP - 1);
    return s->block->sums + (outlive ? (column - within) * s->block->rows : 0) + within;
}

static int64_t group_width(const span *s, int64_t column)
{
    return ak_min(AK_GEMM_GROUP, s->block->columns - column);
}

static bool goes_straight_out(const span *s, int64_t column)
{
    const int64_t width = group_width(s, column & -AK_GEMM_GROUP);
    return s->out && (width & (s->kernels->panel_width - 1)) == 0;
}

/* One panel's product for `depth` values from k on, but for the fields that describe `b`. */
static ak_gemm_product product_at(const span *s, int64_t column, int64_t k, int64_t depth)
{
    const ak_gemm_block *block = s->block;
    const ak_gemm_problem *p = s->problem;
    const int64_t within = k & (AK_GEMM_CHUNK - 1);
    const int64_t chunk = (k - s->first) / AK_GEMM_CHUNK;
    float *sums = sums_at(s, column);
    const bool to_out = k + depth == p->depth && goes_straight_out(s, column);
    return (ak_gemm_product){
        .a = block->a + chunk * block->rows * AK_GEMM_A_PITCH + within,
        .rows = block->rows,
        .depth = depth,
        .panels = 1,
        .alpha = p->alpha,
        .addend = k == 0 ? block->start + column : sums,
        .addend_pitch = k == 0 ? 0 : AK_GEMM_GROUP,
        .c = to_out ? s->out + column : sums,
        .c_pitch =
            to_out ? p->out.strides[p->axes.batch_rank] / (int64_t)sizeof(float) : AK_GEMM_GROUP,
    };
}

/* For packed weights, this is at most one panel wide. */
static ak_gemm_source source_at(const span *s, int64_t column, int64_t width, int64_t k,
                                int64_t depth)
{
    const ak_gemm_problem *p = s->problem;
    const int64_t size = ak_element_bytes(p->b.dtype);
    const int64_t column_step = p->b_is_packed ? p->depth * size : p->b.strides[AK_GEMM_LAST];
    const int64_t k_stride = p->b_is_packed ? s->kernels->panel_width * size : p->b_k_stride;
    return (ak_gemm_source){s->b + (s->block->first_column + column) * column_step + k * k_stride,
                            p->b.dtype,
                            depth,
                            width,
                            k_stride,
                            p->b_is_packed ? size : column_step};
}

static void multiply_converted(const span *s, int64_t column, const ak_gemm_source *b, int64_t k,
                               uintptr_t next)
{
    const int64_t panel_width = s->kernels->panel_width;
    s->kernels->pack(s->block->panels, b);
    ak_gemm_product product = product_at(s, column, k, b->depth);
    product.panels = ak_ceil_div(b->width, panel_width);
    product.b = (const char *)s->block->panels;
    product.b_pitch = panel_width * (int64_t)sizeof(float);
    product.panel_step = product.b_pitch * b->depth;
    product.ahead = next ? (intptr_t)(next - (uintptr_t)product.b) : product.panel_step;
    product.ahead_is_dense = true;
    s->kernels->multiply(&product);
}

/* Reads the panels in the order in which they lie, and prefetches each chunk during the last. */
static void run_packed_group(const span *s, int64_t group)
{
    const ak_gemm_route route = s->block->plan->route;
    const int64_t panel_width = s->kernels->panel_width;
    for (int64_t column = group; column < group + group_width(s, group); column += panel_width)
        for (int64_t k = s->first; k < s->end; k += AK_GEMM_CHUNK) {
            const int64_t depth = ak_min(AK_GEMM_CHUNK, s->end - k);
            const ak_gemm_source b = source_at(s, column, panel_width, k, depth);
            const int64_t ahead =
                b.k_stride * (k + depth < s->end ? depth : s->problem->depth + s->first - k);
            if (route == AK_ROUTE_CONVERT) {
                multiply_converted(s, column, &b, k, (uintptr_t)b.data + (uintptr_t)ahead);
                continue;
            }
            ak_gemm_product product = product_at(s, column, k, depth);
            product.b = b.data;
            product.b_pitch = b.k_stride;
            product.ahead = ahead;
            product.ahead_is_dense = true;
            if (route == AK_ROUTE_PANELS)
                s->kernels->multiply(&product);
            else
                s->kernels->stream(&product, b.dtype);
        }
}

static void run_converted_group(const span *s, int64_t group)
{
    for (int64_t k = s->first; k < s->end; k += AK_GEMM_CHUNK) {
        const ak_gemm_source b =
            source_at(s, group, group_width(s, group), k, ak_min(AK_GEMM_CHUNK, s->end - k));
        multiply_converted(s, group, &b, k, 0);
    }
}

static void start_sums(const span *s, int64_t group)
{
    float *sums = sums_at(s, group);
    for (int64_t row = 0; row < s->block->rows; row++)
        memcpy(sums + row * AK_GEMM_GROUP, s->block->start + group, AK_GEMM_GROUP * sizeof *sums);
}

static void run_dot_group(const span *s, int64_t group)
{
    if (s->first == 0)
        start_sums(s, group);
    const ak_gemm_source b =
        source_at(s, group, group_width(s, group), s->first, s->end - s->first);
    s->kernels->dot(sums_at(s, group), s->problem->alpha, s->block->a, s->block->rows, &b);
}

/* Goes along a few rows of `b` across the whole block, so that memory sees long runs. */
static void sweep_rows(const span *s)
{
    const int64_t panel_width = s->kernels->panel_width;
    const int64_t whole = s->block->columns & -panel_width;
    for (int64_t k = s->first; k < s->end; k += SWEPT_ROWS)
        for (int64_t group = 0; group < whole; group += AK_GEMM_GROUP) {
            const int64_t depth = ak_min(SWEPT_ROWS, s->end - k);
            const ak_gemm_source b =
                source_at(s, group, ak_min(AK_GEMM_GROUP, whole - group), k, depth);
            ak_gemm_product product = product_at(s, group, k, depth);
            product.panels = (uint32_t)b.width / (uint32_t)panel_width;
            product.b = b.data;
            product.b_pitch = b.k_stride;
            product.panel_step = panel_width * b.n_stride;
            product.ahead = SWEEP_AHEAD ? SWEEP_AHEAD : SWEPT_ROWS * b.k_stride;
            s->kernels->stream(&product, b.dtype);
        }
    for (int64_t k = s->first; whole < s->block->columns && k < s->end; k += AK_GEMM_CHUNK) {
        const ak_gemm_source edge =
            source_at(s, whole, s->block->columns - whole, k, ak_min(AK_GEMM_CHUNK, s->end - k));
        multiply_converted(s, whole, &edge, k, 0);
    }
}

static void run_span(const span *s)
{
    const ak_gemm_route route = s->block->plan->route;
    load_a(s);
    if (route == AK_ROUTE_STREAM_ROWS)
        sweep_rows(s);
    for (int64_t group = 0; group < s->block->columns; group += AK_GEMM_GROUP) {
        if (s->problem->depth == 0)
            start_sums(s, group);
        else if (s->problem->b_is_packed)
            run_packed_group(s, group);
        else if (route == AK_ROUTE_CONVERT)
            run_converted_group(s, group);
        else if (route == AK_ROUTE_DOT)
            run_dot_group(s, group);
        if (s->end == s->problem->depth && !goes_straight_out(s, group))
            ak_gemm_finish_group(s->block, sums_at(s, group), group);
    }
}

void ak_gemm_run_block(const ak_gemm_block *block)
{
    const ak_gemm_plan *plan = block->plan;
    const ak_gemm_problem *p = plan->problem;
    span s = {.block = block,
              .problem = p,
              .kernels = plan->kernels->gemm,
              .b = ak_gemm_matrix_at(&p->axes, &p->b, block->batch)};
    if (plan->writes_directly) {
        char *first;
        ak_gemm_list_rows(&first, &p->axes, &p->out, block->batch, block->first_row, 1,
                          block->first_column);
        s.out = (float *)first;
    }
    ak_gemm_load_start(block);
    do {
        s.first = s.end;
        s.end = ak_min(s.first + plan->block_depth, p->depth);
        run_span(&s);
    } while (s.end < p->depth);
}
