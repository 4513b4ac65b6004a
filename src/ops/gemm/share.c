/* Choosing the blocks with which the workers finish a product soonest. */
#include "ops/gemm/plan.h"

/* Blocks differ in their speed, so the last one ends late by about this share of one. */
#define LATENESS 0.2F

/* The overheads below are rough, but idle workers are certain, so a cut that keeps fewer than this
 * busy is judged to take longer still. One that reaches the second needs no more waves. */
#define LEAST_BUSY 0.8F
#define BUSY_ENOUGH 0.9F

/* A block pays for each of its rows of `a` as for this many columns of arithmetic, and for each of
 * its columns of `b` as for this many rows. Times are in multiply-adds for each value of K. */
typedef struct {
    float row, column;
} overheads;

static overheads overheads_of(const ak_gemm_cut *cut)
{
    const float row = cut->kernel->round_a && !cut->shares_a ? 64 : 24;
    if (cut->route.reading == AK_READ_IN_PLACE)
        return (overheads){row, 6};
    if (cut->route.reading != AK_READ_CONVERTED)
        return (overheads){row, 24};
    const float converting = cut->keeps_a ? 16 : 24;
    return (overheads){row, cut->matrix.is_packed ? converting : 2 * converting};
}

typedef struct {
    int64_t row_blocks, column_blocks;
    float time; /* until the last worker finishes */
    float busy; /* the share of that time in which the workers have a block */
} choice;

/* How long `blocks` take, in units of one of them. Where K is shared out too, the last stretch of
 * each may be short, and those run last. */
static float count_waves(const ak_gemm_cut *cut, int64_t blocks, int64_t workers)
{
    if (cut->stretches == 1)
        return (float)ak_parts_of(blocks, workers);
    const int64_t last = cut->matrix.depth - (cut->stretches - 1) * cut->stretch;
    const int64_t whole = blocks * (cut->stretches - 1);
    const int64_t waves = ak_parts_of(whole, workers);
    const int64_t left = ak_max(blocks - (waves * workers - whole) * (cut->stretch / last), 0);
    return (float)(waves * cut->stretch + ak_parts_of(left, workers) * last) /
           (float)cut->matrix.depth;
}

static choice weigh(const ak_gemm_plan *plan, const ak_gemm_cut *cut, int64_t row_blocks,
                    int64_t column_blocks, int64_t workers)
{
    const overheads extra = overheads_of(cut);
    const int64_t width = cut->matrix.width;
    const int64_t strip = cut->kernel->strip_rows;
    const int64_t rows = ak_min(ak_parts_of(cut->rows, row_blocks * strip) * strip, cut->rows);
    const int64_t columns = ak_gemm_block_columns(cut, column_blocks);
    column_blocks = ak_parts_of(width, columns);
    const int64_t blocks = plan->problem->batches * row_blocks * column_blocks;
    const float largest =
        (float)rows * (float)columns + extra.row * (float)rows + extra.column * (float)columns;
    const float mean = ((float)cut->rows * ((float)width + extra.row * (float)column_blocks) +
                        extra.column * (float)width * (float)row_blocks) /
                       (float)(row_blocks * column_blocks);
    const float share = 1 / (float)cut->stretches; /* of a block, in a task */
    const float time = mean * count_waves(cut, blocks, workers) + (largest - mean) * share;
    const float busy = mean * (float)blocks / (time * (float)workers);
    const float doubt = busy < LEAST_BUSY ? LEAST_BUSY / busy : 1;
    return (choice){row_blocks, column_blocks, (time + LATENESS * largest * share) * doubt, busy};
}

void ak_gemm_share_out(const ak_gemm_plan *plan, ak_gemm_cut *cut, int64_t workers,
                       int64_t fewest_waves, int64_t most_waves)
{
    const int64_t repeats = plan->problem->batches * cut->stretches;
    const int64_t least = ak_size_mul(repeats, cut->row_blocks * cut->column_blocks);
    if (least >= most_waves * workers)
        return;
    /* A route for many rows may not take a block of less than one whole strip. */
    const int64_t strips = ak_gemm_parts(cut->rows, cut->kernel->strip_rows);
    const int64_t most_row_blocks = ak_max(strips / 2, cut->row_blocks);
    choice best = {.row_blocks = 0};
    for (int64_t waves = ak_max(fewest_waves, ak_parts_of(least, workers));
         waves <= most_waves && best.busy < BUSY_ENOUGH; waves++) {
        const int64_t blocks = ak_quotient(waves * workers, repeats);
        for (int64_t down = cut->row_blocks;
             down <= most_row_blocks && down * cut->column_blocks <= blocks;
             down += 1 + down / 16) {
            const choice next = weigh(plan, cut, down, ak_quotient(blocks, down), workers);
            if (!best.row_blocks || next.time < best.time)
                best = next;
        }
    }
    cut->row_blocks = best.row_blocks;
    cut->column_blocks = best.column_blocks;
}
