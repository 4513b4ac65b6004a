#include "ops/layout/blocks.h"

#include "core/row_kernels.h"
#include "core/serving_kernels.h"
#include "ops/layout/grid_copy.h"

enum { STAGE_VALUES = 2048 };
_Static_assert(STAGE_VALUES >= (int)AK_MAX_BLOCK_VALUES, "a stage must hold a block");

static void encode_strided(const ak_kernels *kernels, const ak_grid *out, const ak_grid *x,
                           int64_t rows, int64_t blocks)
{
    _Alignas(AK_CACHE_LINE) float room[STAGE_VALUES];
    const int64_t values = ak_element_values(out->dtype);
    const int64_t stage_rows = ak_elements(out->dtype, STAGE_VALUES);
    const ak_grid staged = ak_packed_grid(room, x->dtype, values);
    for (int64_t row = 0; row < rows; row += stage_rows)
        for (int64_t b = 0; b < blocks; b++) {
            const int64_t height = ak_min(stage_rows, rows - row);
            const ak_grid to = ak_grid_at(out, row, b);
            const ak_grid from = ak_grid_at(x, row, b * values);
            kernels->layout->move(&staged, &from, height, values);
            kernels->serving->quantise(&to, &staged, height, 1);
        }
}

void ak_encode_grid(const ak_kernels *kernels, const ak_grid *out, const ak_grid *x, int64_t rows,
                    int64_t blocks)
{
    if (ak_grid_is_dense(x))
        kernels->serving->quantise(out, x, rows, blocks);
    else
        encode_strided(kernels, out, x, rows, blocks);
}

/* To the row kernels, a column of blocks is one long row. */
static void decode_to_f32(const ak_kernels *kernels, float *values, const ak_grid *x, int64_t count)
{
    const ak_row_format format = {x->dtype, count * ak_element_values(x->dtype), x->row_stride};
    kernels->row->load(values, format.width, (const char *[]){x->data}, 1, &format);
}

void ak_decode_column(const ak_kernels *kernels, const ak_grid *out, const ak_grid *x,
                      int64_t count)
{
    const int64_t values = ak_element_values(x->dtype);
    if (out->dtype == ATTNKIT_F32 && ak_grid_is_packed(out, values)) {
        decode_to_f32(kernels, (float *)out->data, x, count);
        return;
    }
    _Alignas(AK_CACHE_LINE) float room[STAGE_VALUES];
    const int64_t stage_rows = ak_elements(x->dtype, STAGE_VALUES);
    const ak_grid staged = ak_packed_grid(room, ATTNKIT_F32, values);
    for (int64_t row = 0; row < count; row += stage_rows) {
        const int64_t height = ak_min(stage_rows, count - row);
        const ak_grid to = ak_grid_at(out, row, 0);
        const ak_grid from = ak_grid_at(x, row, 0);
        decode_to_f32(kernels, room, &from, height);
        ak_copy_grid(kernels->layout, &to, &staged, NULL, height, values);
    }
}
