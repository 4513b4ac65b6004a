/* Bringing a block's rows of `a` into scratch, in the form that its kernel takes. */
#include "ops/gemm/rows.h"

static void copy_rounded_rows(const ak_gemm_block *block, int64_t first, int64_t end)
{
    const int64_t a_bytes = block->cut->kernel->a_bytes;
    for (int64_t row = 0; row < block->rows; row++) {
        char *from;
        ak_gemm_list_block_rows(&from, block, &block->plan->rounded, row, 1, first / AK_GEMM_SLICE);
        char *to = block->a + row * a_bytes;
        for (int64_t k = first; k < end; k += AK_GEMM_SLICE) {
            memcpy(to, from, (size_t)a_bytes);
            from += a_bytes;
            to += block->rows * a_bytes;
        }
    }
}

/* Whether the worker's last block left these rows in scratch. If not, notes that they will be. */
static bool holds_rows(const ak_gemm_block *block)
{
    const ak_gemm_cut *cut = block->cut;
    if (!block->plan->has_notes)
        return false;
    const int64_t wanted = cut->first_pick + block->batch * cut->rows + block->first_row;
    if (cut->keeps_a && block->notes->rows_held == wanted)
        return true;
    block->notes->rows_held = cut->keeps_a ? wanted : -1;
    return false;
}

void ak_gemm_load_a(const ak_gemm_block *block, int64_t first, int64_t end)
{
    const ak_gemm_kernel *kernel = block->cut->kernel;
    const attnkit_tensor *a = &block->plan->problem->a;
    if (holds_rows(block))
        return;
    if (block->plan->rounded_for == kernel) {
        copy_rounded_rows(block, first, end);
        return;
    }
    ak_gemm_row_list list;
    for (int64_t row = 0; row < block->rows; row += AK_GEMM_TILE_ROWS) {
        list.count = ak_min(AK_GEMM_TILE_ROWS, block->rows - row);
        char *to = block->a + row * kernel->a_bytes;
        for (int64_t k = first; k < end; k += AK_GEMM_SLICE, to += block->rows * kernel->a_bytes) {
            list.format = ak_gemm_format_of_slice(a, k, end);
            ak_gemm_list_block_rows(list.rows, block, a, row, list.count, k);
            if (kernel->round_a)
                ak_gemm_round_rows(block, kernel, to, kernel->a_bytes, &list);
            else
                ak_gemm_load_floats(block, to, &list);
        }
    }
}
