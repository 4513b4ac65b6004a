/* Cutting one product into blocks that fit a worker's scratch. */
#include "ops/gemm/plan.h"

/* A block's limits. Each block loads its rows of `a` anew, which more columns repay, and converts
 * its columns of `b` anew, which more rows repay. With nothing to convert, a few strips are enough
 * to hide the reading of `b`, and leave room for more of K. */
#define MAX_BLOCK_ROWS INT64_C(192)
#define IN_PLACE_BLOCK_ROWS INT64_C(96)
#define LONE_IN_PLACE_BLOCK_ROWS INT64_C(144) /* rather than two short blocks */
#define MAX_BLOCK_SLABS INT64_C(32)
#define SUM_ROWS (MAX_BLOCK_ROWS * MAX_BLOCK_SLABS / 2)
#define SLAB_BYTES (AK_GEMM_SLAB * (int64_t)sizeof(float))

/* A kernel that rounds `a` gives up rows, down to this many, to keep all of K in scratch. */
#define FEWEST_KEPT_ROWS INT64_C(60)

ak_gemm_scratch ak_gemm_scratch_for(const ak_gemm_kernels *kernels, int64_t extent)
{
    const int64_t rows = ak_min(extent, MAX_BLOCK_ROWS);
    const int64_t tile_rows = ak_min(extent, AK_GEMM_TILE_ROWS);
    const int64_t slabs =
        ak_ceil_div(ak_min(extent, MAX_BLOCK_SLABS * AK_GEMM_MIN_SLAB), AK_GEMM_MIN_SLAB);
    const int64_t for_kernel = ak_min(extent, AK_GEMM_SLICE) * AK_GEMM_SCRATCH_PER_K;
    return (ak_gemm_scratch){
        .kernel = ak_round_up(ak_max(for_kernel, tile_rows * AK_GEMM_A_BYTES), AK_CACHE_LINE),
        .start = (slabs + 1) * SLAB_BYTES,
        .operand = tile_rows * SLAB_BYTES,
        .a = (extent > AK_GEMM_SLICE ? kernels->cached_rows : rows) * AK_GEMM_A_BYTES,
        .sums = ak_min(rows * slabs, SUM_ROWS) * SLAB_BYTES};
}

static bool is_thin(const ak_gemm_route *route)
{
    return route->reading == AK_READ_STREAMED || route->reading == AK_READ_SWEPT;
}

/* The size of the blocks that cut `count` into about `blocks` equal parts of whole units. */
static int64_t even_share(int64_t count, int64_t blocks, int64_t unit)
{
    return blocks == 1 ? count : ak_round_up(ak_parts_of(count, blocks), unit);
}

/* How many blocks each worker should get. Cuts are nearly free unless `b` is converted or swept. */
static int64_t blocks_for_each(const ak_gemm_cut *cut, int64_t workers)
{
    if (cut->route.reading == AK_READ_SWEPT)
        return 1;
    const bool costs = cut->route.reading == AK_READ_CONVERTED && !cut->keeps_a;
    return ak_clamp(cut->work / workers / AK_GEMM_SPARE_TASK_WORK, 1,
                    costs ? AK_GEMM_TASKS_PER_WORKER / 2 : AK_GEMM_TASKS_PER_WORKER);
}

/* Cuts further until the workers have equal shares, or so many blocks that it does not matter. */
static void share_out(const ak_gemm_plan *plan, ak_gemm_cut *cut, int64_t fewest, int64_t sharers)
{
    const int64_t columns = cut->matrix.width;
    const int64_t most_row_blocks =
        is_thin(&cut->route) ? 1 : cut->rows / (2 * cut->kernel->strip_rows);
    const int64_t most_column_blocks = ak_parts_of(columns, cut->kernel->panel_width);
    /* Fewer rows cost little when `b` needs no converting. */
    const int64_t row_weight = cut->route.reading == AK_READ_IN_PLACE ? 4 : 1;
    for (;;) {
        const int64_t blocks = ak_gemm_block_count(plan, cut);
        if (blocks >= fewest &&
            (blocks >= 2 * AK_GEMM_TASKS_PER_WORKER * sharers || blocks % sharers == 0))
            return;
        const bool rows_can = cut->row_blocks < most_row_blocks;
        const bool columns_can = cut->column_blocks < most_column_blocks;
        const bool is_tall = ak_quotient(cut->rows, cut->row_blocks) * row_weight >
                             ak_quotient(columns, cut->column_blocks);
        if (rows_can && (is_tall || !columns_can))
            cut->row_blocks++;
        else if (columns_can)
            cut->column_blocks++;
        else
            return;
    }
}

/* Rounding costs more than copying, so it pays to do it once for all of a row's columns. With all
 * of K in scratch only one slab's sums are live, and `a` takes the room of the rest. Returns the
 * rows that then fit, or 0 if they are too few. */
static int64_t make_room_to_keep_a(const ak_gemm_scratch *sizes, ak_gemm_cut *cut)
{
    if (!cut->kernel->round_a || cut->matrix.depth == 0 || cut->matrix.depth > cut->stretch)
        return 0;
    const int64_t gained = ak_clamp(sizes->sums - MAX_BLOCK_ROWS * SLAB_BYTES, 0, sizes->a);
    const int64_t row_bytes = ak_ceil_div(cut->matrix.depth, AK_GEMM_SLICE) * cut->kernel->a_bytes;
    const int64_t rows = ak_quotient(sizes->a + gained, row_bytes);
    if (rows < ak_min(cut->rows, FEWEST_KEPT_ROWS))
        return 0;
    cut->a_room += gained;
    return rows;
}

/* The most rows in a block. */
static int64_t limit_rows(const ak_gemm_scratch *sizes, ak_gemm_cut *cut)
{
    const ak_gemm_kernel *kernel = cut->kernel;
    const bool is_short =
        cut->route.reading == AK_READ_IN_PLACE && cut->rows > LONE_IN_PLACE_BLOCK_ROWS;
    int64_t most = is_short ? IN_PLACE_BLOCK_ROWS : MAX_BLOCK_ROWS;
    const int64_t kept = make_room_to_keep_a(sizes, cut);
    cut->keeps_a = kept > 0;
    if (cut->keeps_a)
        most = ak_min(most, kept);
    else if (kernel->sum_depth > AK_GEMM_SLICE && cut->matrix.depth > AK_GEMM_SLICE)
        most = ak_min(most, cut->a_room / (kernel->sum_depth / AK_GEMM_SLICE * kernel->a_bytes));
    return cut->rows <= most ? cut->rows : most - most % kernel->strip_rows;
}

void ak_gemm_cut_blocks(const ak_gemm_plan *plan, ak_gemm_cut *cut, int64_t fewest, int64_t sharers)
{
    const ak_gemm_kernel *kernel = cut->kernel;
    cut->a_room = plan->sizes.a;
    const int64_t most_rows = limit_rows(&plan->sizes, cut);
    /* An f64 total takes the room of two more sums. */
    const int64_t sum_rows = most_rows * (cut->matrix.depth > cut->stretch ? 3 : 1);
    const int64_t most_slabs = cut->keeps_a || sum_rows * MAX_BLOCK_SLABS <= SUM_ROWS
                                   ? MAX_BLOCK_SLABS
                                   : SUM_ROWS / sum_rows;
    cut->row_blocks = ak_parts_of(cut->rows, most_rows);
    cut->column_blocks = ak_parts_of(cut->matrix.width, most_slabs * kernel->slab_width);
    if (plan->workers > 1)
        share_out(plan, cut, fewest ? fewest : blocks_for_each(cut, sharers) * sharers, sharers);
    const int64_t strips = ak_parts_of(cut->rows, kernel->strip_rows);
    cut->block_strips = ak_quotient(strips, cut->row_blocks);
    cut->taller_blocks = strips - cut->block_strips * cut->row_blocks;
    /* A thin route is at its best on whole parts. */
    const int64_t unit = cut->route.reading == AK_READ_STREAMED && !kernel->is_symmetric
                             ? cut->route.width
                             : kernel->panel_width;
    cut->block_columns = even_share(cut->matrix.width, cut->column_blocks, unit);
    cut->column_blocks = ak_parts_of(cut->matrix.width, cut->block_columns);

    /* A span must not cut a sum in registers short, or the bits would follow the block's rows. */
    const int64_t tallest = ak_gemm_first_row(cut, 1);
    const int64_t room = ak_quotient(cut->a_room, tallest * kernel->a_bytes) * AK_GEMM_SLICE;
    cut->span = ak_min(room >= cut->matrix.depth ? room : room & -kernel->sum_depth, cut->stretch);
}
