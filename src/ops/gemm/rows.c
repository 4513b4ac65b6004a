/* Bringing a block's rows of `a` into scratch, in the form that its kernel takes. */
#include "core/row_kernels.h"
#include "ops/gemm/plan.h"

/* Rows of one slice, from the caller's storage. */
typedef struct {
    char *rows[AK_GEMM_TILE_ROWS];
    int64_t count;
    ak_row_format format;
} row_list;

static void load_floats(const ak_gemm_block *block, char *to, const row_list *list)
{
    block->plan->kernels->row->load((float *)to, AK_GEMM_A_PITCH, (const char *const *)list->rows,
                                    list->count, &list->format);
}

static void round_rows(const ak_gemm_block *block, char *to, const row_list *list)
{
    const ak_gemm_kernel *kernel = block->plan->kernel;
    const bool in_place =
        list->format.dtype == ATTNKIT_F32 && ak_row_format_is_dense(&list->format);
    if (!in_place)
        load_floats(block, block->kernel_scratch, list);
    for (int64_t i = 0; i < list->count; i++) {
        const char *row = in_place ? list->rows[i] : block->kernel_scratch + i * AK_GEMM_A_BYTES;
        kernel->round_a(to + i * kernel->a_bytes, (const float *)row, list->format.width,
                        block->plan->problem->matrix.dtype);
    }
}

void ak_gemm_load_a(const ak_gemm_block *block, int64_t first, int64_t end)
{
    const ak_gemm_plan *plan = block->plan;
    const ak_gemm_problem *p = plan->problem;
    if (plan->keeps_a) {
        const int64_t wanted = block->batch * p->rows + block->first_row;
        if (*block->rows_held == wanted)
            return;
        *block->rows_held = wanted;
    }
    const int64_t a_bytes = plan->kernel->a_bytes;
    row_list list;
    for (int64_t row = 0; row < block->rows; row += AK_GEMM_TILE_ROWS) {
        list.count = ak_min(AK_GEMM_TILE_ROWS, block->rows - row);
        char *to = block->a + row * a_bytes;
        for (int64_t k = first; k < end; k += AK_GEMM_SLICE, to += block->rows * a_bytes) {
            list.format = (ak_row_format){p->a.dtype, ak_min(AK_GEMM_SLICE, end - k),
                                          p->a.strides[AK_GEMM_LAST]};
            ak_gemm_list_rows(list.rows, &p->axes, &p->a, block->batch, block->first_row + row,
                              list.count, k);
            if (plan->kernel->round_a)
                round_rows(block, to, &list);
            else
                load_floats(block, to, &list);
        }
    }
}
