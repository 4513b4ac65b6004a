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

bool ak_gemm_lend(ak_gemm_plan *plan)
{
    if (plan->sizes.sums < SUM_ROWS * SLAB_BYTES)
        return false;
    plan->lent = AK_GEMM_LENT_BYTES;
    plan->sizes.sums -= plan->lent;
    return true;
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

/* A thin route is at its best on whole parts, unless they are long and too few to share evenly. */
static bool takes_whole_parts(const ak_gemm_cut *cut, int64_t workers)
{
    enum { LONG_SHARE = 1 << 21, PARTS_FOR_EACH = 4 };
    return cut->route.reading == AK_READ_STREAMED && !cut->kernel->is_symmetric &&
           (cut->work < LONG_SHARE * workers ||
            cut->matrix.width >= PARTS_FOR_EACH * workers * cut->route.width);
}

void ak_gemm_fit_blocks(const ak_gemm_plan *plan, ak_gemm_cut *cut)
{
    cut->a_room = plan->sizes.a;
    cut->column_unit =
        takes_whole_parts(cut, plan->workers) ? cut->route.width : cut->kernel->panel_width;
    const int64_t most_rows = limit_rows(&plan->sizes, cut);
    /* An f64 total takes the room of two more sums. */
    const int64_t sum_rows = most_rows * (cut->matrix.depth > cut->stretch ? 3 : 1);
    const int64_t room = SUM_ROWS - plan->lent / SLAB_BYTES;
    const int64_t most_slabs =
        cut->keeps_a || sum_rows * MAX_BLOCK_SLABS <= room ? MAX_BLOCK_SLABS : room / sum_rows;
    cut->row_blocks = ak_gemm_parts(cut->rows, most_rows);
    cut->column_blocks = ak_gemm_parts(cut->matrix.width, most_slabs * cut->kernel->slab_width);
}

void ak_gemm_size_blocks(ak_gemm_cut *cut)
{
    const ak_gemm_kernel *kernel = cut->kernel;
    const int64_t strips = ak_gemm_parts(cut->rows, kernel->strip_rows);
    cut->block_strips = cut->row_blocks == 1 ? strips : ak_quotient(strips, cut->row_blocks);
    cut->taller_blocks = strips - cut->block_strips * cut->row_blocks;
    cut->block_columns = ak_gemm_block_columns(cut, cut->column_blocks);
    cut->column_blocks = ak_gemm_parts(cut->matrix.width, cut->block_columns);

    /* A span must not cut a sum in registers short, or the bits would follow the block's rows. */
    const int64_t slices = ak_ceil_div(ak_min(cut->matrix.depth, cut->stretch), AK_GEMM_SLICE);
    const int64_t slice_bytes = ak_gemm_first_row(cut, 1) * kernel->a_bytes;
    cut->span = slices * slice_bytes <= cut->a_room
                    ? cut->stretch
                    : (ak_quotient(cut->a_room, slice_bytes) * AK_GEMM_SLICE) & -kernel->sum_depth;
}
