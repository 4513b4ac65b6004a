/* Loading and rounding one slice of a few rows of `a`. */
#ifndef AK_OPS_GEMM_ROWS_H
#define AK_OPS_GEMM_ROWS_H

#include "core/row_kernels.h"
#include "ops/gemm/block.h"

/* Rows of one slice, from the caller's storage. */
typedef struct {
    char *rows[AK_GEMM_TILE_ROWS];
    int64_t count;
    ak_row_format format;
} ak_gemm_row_list;

static inline void ak_gemm_load_floats(const ak_gemm_block *block, char *to,
                                       const ak_gemm_row_list *list)
{
    block->plan->kernels->row->load((float *)to, AK_GEMM_A_PITCH, (const char *const *)list->rows,
                                    list->count, &list->format);
}

/* Rows are `pitch` bytes apart in `to`. */
static inline void ak_gemm_round_rows(const ak_gemm_block *block, const ak_gemm_kernel *kernel,
                                      char *to, int64_t pitch, const ak_gemm_row_list *list)
{
    const bool in_place =
        list->format.dtype == ATTNKIT_F32 && ak_row_format_is_dense(&list->format);
    if (!in_place)
        ak_gemm_load_floats(block, block->kernel_scratch, list);
    for (int64_t i = 0; i < list->count; i++) {
        const char *row = in_place ? list->rows[i] : block->kernel_scratch + i * AK_GEMM_A_BYTES;
        kernel->round_a(to + i * pitch, (const float *)row, list->format.width,
                        block->plan->problem->matrix.dtype);
    }
}

static inline ak_row_format ak_gemm_format_of_slice(const attnkit_tensor *a, int64_t first,
                                                    int64_t end)
{
    return (ak_row_format){a->dtype, ak_min(AK_GEMM_SLICE, end - first), a->strides[AK_GEMM_LAST]};
}

#endif
