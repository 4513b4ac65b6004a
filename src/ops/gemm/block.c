/* The loops over one block: K in spans that fit scratch, then groups of columns, then chunks. */
#include "core/row_kernels.h"
#include "ops/gemm/plan.h"

/* How many bytes ahead a thin product prefetches in each row of an unpacked `b`. */
#define SWEEP_AHEAD INT64_C(256)

/* The part of K that is in scratch. */
typedef struct {
    const ak_gemm_block *block;
    const ak_gemm_problem *problem;
    const ak_gemm_kernels *kernels;
    const char *b;                 /* this matrix of the batch */
    float *out;                    /* the block's first element, if the kernel writes there */
    int64_t groups, whole_columns; /* of the block; the columns are in panels without padding */
    int64_t first, end;
} span;

/* Columns that go through the epilogue together. */
typedef struct {
    int64_t first, width;
    float *sums;
    bool goes_straight_out;
} group;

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

static group group_at(const span *s, int64_t index)
{
    const ak_gemm_block *block = s->block;
    const int64_t first = index * s->kernels->group_width;
    const int64_t width = ak_min(s->kernels->group_width, block->columns - first);
    /* When each group is finished before the next starts, all use the same warm memory. */
    const bool sums_outlive =
        block->plan->block_depth < s->problem->depth || block->plan->route == AK_ROUTE_STREAM_ROWS;
    return (group){first, width,
                   block->sums + (sums_outlive ? index * block->rows * AK_GEMM_GROUP : 0),
                   s->out && first + width <= s->whole_columns};
}

static uintptr_t address_in_first_row(const ak_gemm_block *block, const attnkit_tensor *t,
                                      int64_t last)
{
    char *address;
    ak_gemm_list_rows(&address, &block->plan->problem->axes, t, block->batch, block->first_row, 1,
                      last);
    return (uintptr_t)address;
}

/* The last chunk of K warms its part of `out`; each span's first warms a part of the next's `a`. */
static void choose_warm_rows(ak_gemm_product *product, const span *s, int64_t column, int64_t k)
{
    const ak_gemm_problem *p = s->problem;
    const attnkit_tensor *t = NULL;
    int64_t last = 0;
    if (k + product->depth == p->depth) {
        t = &p->out;
        last = s->block->first_column + column;
    } else if (k == s->first && column < ak_min(p->depth - s->end, s->end - s->first)) {
        t = &p->a;
        last = s->end + column;
    }
    if (t && t->strides[AK_GEMM_LAST] == ak_element_bytes(t->dtype)) {
        product->warm = address_in_first_row(s->block, t, last);
        product->warm_pitch = (uintptr_t)t->strides[p->axes.rank - 1];
    }
}

/* One panel's product for `depth` values from k on, but for the fields that describe `b`. */
static ak_gemm_product product_at(const span *s, const group *g, int64_t column, int64_t k,
                                  int64_t depth)
{
    const ak_gemm_block *block = s->block;
    const ak_gemm_problem *p = s->problem;
    const int64_t within = k & (AK_GEMM_CHUNK - 1);
    const int64_t chunk = (k - s->first) / AK_GEMM_CHUNK;
    float *sums = g->sums + (column - g->first);
    const bool to_out = k + depth == p->depth && g->goes_straight_out;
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
    const int64_t n_stride = p->b.strides[AK_GEMM_LAST];
    const int64_t column_step = p->b_is_packed ? p->depth * n_stride : n_stride;
    const char *data = s->b + (s->block->first_column + column) * column_step + k * p->b_k_stride;
    return (ak_gemm_source){data, p->b.dtype, depth, width, p->b_k_stride, n_stride};
}

/* The memory of a part of `b` as wide as `b` is, and a chunk deep at most. */
static ak_gemm_region region_of(const span *s, const ak_gemm_source *b)
{
    const int64_t size = ak_element_bytes(b->dtype);
    ak_gemm_region region = {.first = (uintptr_t)b->data};
    if (s->problem->b_is_packed) {
        region.bytes = (uint32_t)(b->depth * b->k_stride);
    } else if (b->n_stride == size || b->k_stride == size) {
        const bool along_n = b->n_stride == size;
        const uint32_t run = (uint32_t)(size * (along_n ? b->width : b->depth));
        region.run_shift = 32 - (uint32_t)__builtin_clz(run - 1);
        region.bytes = (uint32_t)(along_n ? b->depth : b->width) << region.run_shift;
        region.pitch = (uintptr_t)(along_n ? b->k_stride : b->n_stride);
        /* If a run starts within a line, the run before it has brought that line in. */
        region.first += AK_CACHE_LINE - 1;
    }
    return region;
}

static void multiply_converted(const span *s, ak_gemm_product *product, const ak_gemm_source *b)
{
    s->kernels->pack(s->block->panels, b);
    product->panels = ak_parts_of(b->width, s->kernels->panel_width);
    product->b = (const char *)s->block->panels;
    product->b_pitch = s->kernels->panel_width * (int64_t)sizeof(float);
    product->panel_step = product->b_pitch * b->depth;
    if (s->block->plan->route == AK_ROUTE_STREAM_ROWS)
        s->kernels->stream(product, ATTNKIT_F32);
    else
        s->kernels->multiply(product);
}

static ak_gemm_source part_at(const span *s, int64_t column, int64_t width, int64_t k)
{
    return source_at(s, column, ak_min(width, s->block->columns - column), k,
                     ak_min(AK_GEMM_CHUNK, s->end - k));
}

/* Takes `b` in parts of a chunk by `width` columns, and prefetches each during the one before. */
static void run_parts(const span *s, const group *g, int64_t column, int64_t width)
{
    const ak_gemm_route route = s->block->plan->route;
    for (int64_t k = s->first; k < s->end; k += AK_GEMM_CHUNK) {
        const ak_gemm_source b = part_at(s, column, width, k);
        ak_gemm_product product = product_at(s, g, column, k, b.depth);
        product.b = b.data;
        product.b_pitch = b.k_stride;
        product.ahead.first = (uintptr_t)b.data;
        const bool is_last = k + b.depth == s->end;
        if (!is_last || column + width < s->block->columns) {
            const ak_gemm_source next = is_last ? part_at(s, column + width, width, s->first)
                                                : part_at(s, column, width, k + b.depth);
            product.ahead = region_of(s, &next);
        }
        if (route == AK_ROUTE_STREAM_PANELS) {
            s->kernels->stream(&product, b.dtype);
            continue;
        }
        choose_warm_rows(&product, s, column, k);
        if (route == AK_ROUTE_PANELS)
            s->kernels->multiply(&product);
        else
            multiply_converted(s, &product, &b);
    }
}

/* A part is one panel, which stays in L1, unless that would read too little of each row of `b`. */
static void run_panel_group(const span *s, const group *g)
{
    const ak_gemm_problem *p = s->problem;
    const bool along_n =
        !p->b_is_packed && p->b.strides[AK_GEMM_LAST] == ak_element_bytes(p->b.dtype);
    const int64_t width = along_n ? s->kernels->group_width : s->kernels->panel_width;
    for (int64_t column = g->first; column < g->first + g->width; column += width)
        run_parts(s, g, column, width);
}

static void start_sums(const span *s, const group *g)
{
    for (int64_t row = 0; row < s->block->rows; row++)
        memcpy(g->sums + row * AK_GEMM_GROUP, s->block->start + g->first,
               AK_GEMM_GROUP * sizeof *g->sums);
}

static void run_dot_group(const span *s, const group *g)
{
    if (s->first == 0)
        start_sums(s, g);
    const ak_gemm_source b = source_at(s, g->first, g->width, s->first, s->end - s->first);
    s->kernels->dot(g->sums, s->problem->alpha, s->block->a, s->block->rows, &b);
}

static void stream_whole_panels(const span *s, const group *g, int64_t k, int64_t depth)
{
    const int64_t panel_width = s->kernels->panel_width;
    const ak_gemm_source b =
        source_at(s, g->first, ak_min(g->width, s->whole_columns - g->first), k, depth);
    ak_gemm_product product = product_at(s, g, g->first, k, depth);
    product.panels = ak_quotient(b.width, panel_width);
    product.b = b.data;
    product.b_pitch = b.k_stride;
    product.panel_step = panel_width * b.n_stride;
    product.ahead.first = (uintptr_t)b.data + (uintptr_t)SWEEP_AHEAD;
    product.ahead.pitch = (uintptr_t)b.k_stride;
    s->kernels->stream(&product, b.dtype);
}

/* Goes along a few rows of `b` across the whole block, so that memory sees long runs. */
static void sweep_rows(const span *s)
{
    const int64_t swept = s->block->plan->swept_rows;
    for (int64_t k = s->first; k < s->end; k += swept)
        for (int64_t i = 0; i * s->kernels->group_width < s->whole_columns; i++) {
            const group g = group_at(s, i);
            stream_whole_panels(s, &g, k, ak_min(swept, s->end - k));
        }
    if (s->whole_columns < s->block->columns) {
        const group last = group_at(s, s->groups - 1);
        run_parts(s, &last, s->whole_columns, s->kernels->panel_width);
    }
}

static void run_span(const span *s)
{
    const ak_gemm_route route = s->block->plan->route;
    load_a(s);
    if (route == AK_ROUTE_STREAM_ROWS)
        sweep_rows(s);
    for (int64_t i = 0; i < s->groups; i++) {
        const group g = group_at(s, i);
        if (s->problem->depth == 0)
            start_sums(s, &g);
        else if (route == AK_ROUTE_DOT)
            run_dot_group(s, &g);
        else if (route != AK_ROUTE_STREAM_ROWS)
            run_panel_group(s, &g);
        if (s->end == s->problem->depth && !g.goes_straight_out)
            ak_gemm_finish_group(s->block, g.sums, g.first);
    }
}

void ak_gemm_run_block(const ak_gemm_block *block)
{
    const ak_gemm_plan *plan = block->plan;
    const ak_gemm_problem *p = plan->problem;
    const int64_t panel_width = plan->gemm->panel_width;
    span s = {.block = block,
              .problem = p,
              .kernels = plan->gemm,
              .b = ak_gemm_matrix_at(&p->axes, &p->b, block->batch),
              .groups = ak_parts_of(block->columns, plan->gemm->group_width),
              .whole_columns = ak_quotient(block->columns, panel_width) * panel_width};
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
