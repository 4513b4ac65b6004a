/* Where a block lies, and its loops: K in spans that fit scratch, slabs of columns, then parts. */
#include "ops/gemm/block.h"

/* Neighbouring blocks share their columns, so workers meet the same part of `b` in the cache.
 * Where workers keep `a`, they share their rows. */
void ak_gemm_place_block(ak_gemm_block *block, int64_t index)
{
    const ak_gemm_cut *cut = block->cut;
    const int64_t neighbours = cut->keeps_a ? cut->column_blocks : cut->row_blocks;
    const int64_t lines = cut->keeps_a ? cut->row_blocks : cut->column_blocks;
    const int64_t lines_before = neighbours == 1 ? index : ak_quotient(index, neighbours);
    const int64_t along = index - lines_before * neighbours;
    block->batch = lines == 1 ? lines_before : ak_quotient(lines_before, lines);
    const int64_t line = lines_before - block->batch * lines;
    const int64_t row_block = cut->keeps_a ? line : along;
    block->first_row = ak_gemm_first_row(cut, row_block);
    block->rows = ak_gemm_first_row(cut, row_block + 1) - block->first_row;
    block->first_column = (cut->keeps_a ? along : line) * cut->block_columns;
    block->columns = ak_min(cut->block_columns, cut->matrix.width - block->first_column);
}

/* The part of K that is in scratch. From here on, columns count from the block's first. */
typedef struct {
    const ak_gemm_block *block;
    const ak_gemm_cut *cut;
    char *b;                      /* the block's first column */
    float *out;                   /* the block's first element, if the kernel writes there */
    int64_t out_pitch;            /* in floats */
    int64_t slabs, whole_columns; /* of the block; the columns are in panels without padding */
    int64_t sums_step;            /* floats from one slab's sums to the next's */
    bool has_no_gaps;             /* b is plain, and one run of memory column by column */
    /* Copies, since each kernel call may push all that the next one reads out of L1. */
    ak_gemm_route route;
    int64_t depth, slice_bytes, a_bytes;
    bool bias_is_one_row;
    int64_t first, end;
    ak_gemm_product product; /* each part rewrites only what differs */
} span;

/* Columns that go through the epilogue together. */
typedef struct {
    int64_t first, end;
    float *sums;
    bool goes_straight_out;
} slab;

static slab slab_at(const span *s, int64_t index)
{
    const int64_t first = index * s->cut->kernel->slab_width;
    const int64_t end = ak_min(first + s->cut->kernel->slab_width, s->block->columns);
    return (slab){first, end, s->block->sums + index * s->sums_step,
                  s->out && end <= s->whole_columns};
}

static void place_source(ak_gemm_source *part, const span *s, int64_t column, int64_t k)
{
    part->data = s->b + column * part->n_stride + k / AK_GEMM_SLICE * s->slice_bytes +
                 k % AK_GEMM_SLICE * part->k_stride;
    part->depth = ak_min(s->route.depth, s->end - k);
    part->width = ak_min(s->route.width, s->block->columns - column);
}

static void place_product(span *s, const slab *g, int64_t column, int64_t k)
{
    const ak_gemm_block *block = s->block;
    ak_gemm_product *product = &s->product;
    place_source(&product->b, s, column, k);
    product->a = block->a + (k - s->first) / AK_GEMM_SLICE * block->rows * s->a_bytes +
                 k % AK_GEMM_SLICE * (int64_t)sizeof(float);
    float *sums = g->sums + (column - g->first);
    const bool from_start = k == 0 && s->bias_is_one_row;
    const bool to_out = k + product->b.depth == s->depth && g->goes_straight_out;
    product->addend = from_start ? block->start + column : sums;
    product->addend_pitch = from_start ? 0 : AK_GEMM_SLAB;
    product->c = to_out ? s->out + column : sums;
    product->c_pitch = to_out ? s->out_pitch : AK_GEMM_SLAB;
}

/* The last slice of K warms its part of `out`; each span's first warms a part of the next's `a`. */
static void choose_warm_rows(span *s, int64_t column, int64_t k)
{
    const ak_gemm_problem *p = s->block->plan->problem;
    const attnkit_tensor *t = NULL;
    int64_t last = 0;
    if (k + s->product.b.depth == s->depth) {
        t = &p->out;
        last = s->block->first_column + column;
    } else if (k == s->first && column < ak_min(s->depth - s->end, s->end - s->first)) {
        t = &p->a;
        last = s->end + column;
    }
    char *row = NULL;
    if (t && !s->block->plan->picks && t->strides[AK_GEMM_LAST] == ak_element_bytes(t->dtype)) {
        ak_gemm_list_block_rows(&row, s->block, t, 0, 1, last);
        s->product.warm_pitch = (uintptr_t)t->strides[p->axes.rank - 1];
    }
    s->product.warm = (uintptr_t)row;
}

/* Goes down K for each part's columns, and tells each part which one follows. */
static void run_parts(span *s, const slab *g)
{
    const ak_gemm_route *route = &s->route;
    for (int64_t column = g->first; column < g->end; column += route->width)
        for (int64_t k = s->first; k < s->end; k += route->depth) {
            place_product(s, g, column, k);
            if (k + route->depth < s->end)
                place_source(&s->product.next, s, column, k + route->depth);
            else if (column + route->width < s->block->columns)
                place_source(&s->product.next, s, column + route->width, s->first);
            else
                s->product.next.width = 0;
            if (route->reading != AK_READ_STREAMED)
                choose_warm_rows(s, column, k);
            else if (s->has_no_gaps)
                s->product.in_order =
                    (uintptr_t)s->b +
                    (uintptr_t)((column + route->width) * s->product.b.n_stride +
                                k / AK_GEMM_SLICE * s->slice_bytes * route->width);
            route->multiply(&s->product);
        }
}

/* Goes along a few rows of `b` across the whole block, so that memory sees long runs. */
static void sweep_parts(span *s)
{
    const ak_gemm_route *route = &s->route;
    ak_gemm_product *product = &s->product;
    for (int64_t k = s->first; k < s->end; k += route->depth) {
        /* Parts are small, so those that go from sums to sums just step on from the one before. */
        const bool steps = k > 0 && k + route->depth < s->depth;
        for (int64_t i = 0; i < s->slabs; i++) {
            if (steps && i > 0 && i < s->slabs - 1) {
                product->b.data += route->width * product->b.n_stride;
                product->addend = product->c += s->sums_step;
            } else {
                const slab g = slab_at(s, i);
                place_product(s, &g, g.first, k);
            }
            route->multiply(product);
        }
    }
}

/* Where K is longer than a stretch, each slab's sums are followed by their f64 totals. */
static void carry_sums(const span *s, const slab *g)
{
    const int64_t count = s->block->rows * AK_GEMM_SLAB;
    double *totals = (double *)(g->sums + count);
    const bool is_first = s->end == s->cut->stretch;
    const bool is_last = s->end == s->depth;
    for (int64_t row = 0; row < count; row += AK_GEMM_SLAB)
        for (int64_t i = row; i < row + g->end - g->first; i++) {
            totals[i] = is_first ? g->sums[i] : totals[i] + g->sums[i];
            g->sums[i] = is_last ? (float)totals[i] : 0;
        }
}

static void run_span(span *s)
{
    const ak_gemm_cut *cut = s->cut;
    const int64_t depth = s->depth;
    const bool sweeps = cut->route.reading == AK_READ_SWEPT;
    const bool starts_sums = s->first == 0 && (!s->bias_is_one_row || depth == 0);
    const bool finishes = cut->stretches == 1;
    const bool carries =
        finishes && depth > cut->stretch && (s->end == depth || (s->end & (cut->stretch - 1)) == 0);
    ak_gemm_load_a(s->block, s->first, s->end);
    for (int64_t i = 0; sweeps && starts_sums && i < s->slabs; i++)
        ak_gemm_start_slab(s->block, slab_at(s, i).sums, slab_at(s, i).first);
    if (sweeps)
        sweep_parts(s);
    for (int64_t i = 0; i < s->slabs; i++) {
        const slab g = slab_at(s, i);
        if (!sweeps && starts_sums)
            ak_gemm_start_slab(s->block, g.sums, g.first);
        if (!sweeps)
            run_parts(s, &g);
        if (carries)
            carry_sums(s, &g);
        if (finishes && s->end == depth && !g.goes_straight_out)
            ak_gemm_finish_slab(s->block, g.sums, g.first);
    }
}

/* A kernel that fetches far never asks for the start of its stream, which is a good part of a small
 * layer. This does, while `a` is loaded. Smaller blocks are likely to be in cache. */
static void start_far_stream(const span *s)
{
    enum { START_BYTES = 16 << 10, LEAST_BLOCK_BYTES = 64 << 10 };
    const ak_gemm_source *b = &s->cut->matrix;
    if (s->product.fetching == AK_FETCH_FAR && s->route.reading == AK_READ_STREAMED &&
        (b->is_packed || s->has_no_gaps) && s->block->columns * b->n_stride >= LEAST_BLOCK_BYTES)
        for (uintptr_t at = 0; at < START_BYTES; at += AK_CACHE_LINE)
            ak_prefetch_far((uintptr_t)s->b + at);
}

void ak_gemm_run_depth(const ak_gemm_block *block, int64_t first, int64_t end)
{
    const ak_gemm_cut *cut = block->cut;
    const ak_gemm_problem *p = block->plan->problem;
    const int64_t depth = cut->matrix.depth;
    const int64_t panel_width = cut->kernel->panel_width;
    span s; /* not zeroed, which would be a good part of a small call */
    s.block = block;
    s.cut = cut;
    s.route = cut->route;
    s.depth = depth;
    s.slice_bytes = cut->slice_bytes;
    s.a_bytes = cut->kernel->a_bytes;
    s.bias_is_one_row = block->plan->bias_is_one_row;
    s.b = cut->matrix.data + ak_gemm_matrix_offset(&p->axes, &p->b, block->batch) +
          block->first_column * cut->matrix.n_stride;
    s.slabs = ak_gemm_parts(block->columns, cut->kernel->slab_width);
    s.whole_columns =
        block->columns < panel_width ? 0 : ak_quotient(block->columns, panel_width) * panel_width;
    /* When each slab is finished before the next starts, all use the same warm memory. */
    const bool sums_outlive =
        cut->span < depth || cut->laps > 1 || cut->route.reading == AK_READ_SWEPT;
    const bool has_totals = depth > cut->stretch && cut->stretches == 1;
    s.sums_step = sums_outlive ? block->rows * AK_GEMM_SLAB * (has_totals ? 3 : 1) : 0;
    char *out = NULL;
    if (cut->writes_directly)
        ak_gemm_list_block_rows(&out, block, &p->out, 0, 1, block->first_column);
    s.out = (float *)out;
    s.out_pitch = p->out.strides[p->axes.batch_rank] / (int64_t)sizeof(float);
    s.product.rows = block->rows;
    s.product.b = s.product.next = cut->matrix;
    s.product.next.width = 0;
    s.product.fetching = block->plan->kernels->cpu.fetching;
    s.product.alpha = p->alpha;
    s.product.scratch = block->kernel_scratch;
    s.product.warm = s.product.warm_pitch = s.product.in_order = 0;
    s.has_no_gaps =
        !cut->matrix.is_packed &&
        cut->matrix.n_stride == ak_elements(cut->matrix.dtype, depth) * cut->matrix.k_stride;

    if (first == 0)
        start_far_stream(&s);
    ak_gemm_load_start(block);
    s.end = first;
    do {
        s.first = s.end;
        const int64_t stretch_end = (s.first | (cut->stretch - 1)) + 1;
        s.end = ak_min(ak_min(s.first + cut->span, stretch_end), end);
        run_span(&s);
    } while (s.end < end);
}
