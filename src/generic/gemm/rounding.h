/* What the kernels that round float weights to integers share. */
#ifndef AK_GENERIC_GEMM_ROUNDING_H
#define AK_GENERIC_GEMM_ROUNDING_H

#define CONVERTED_VECS 1
#include "generic/gemm/convert.h"
#include "generic/gemm/plain.h"

/* Rounding unpacked weights pays from this many rows on: sooner where f32 would transpose them. */
#define UNPACKED_ROUNDING_ROWS INT64_C(48)
#define TRANSPOSED_ROUNDING_ROWS INT64_C(20)

/* With a short K or a panel that is mostly padding, f32 is faster. */
static bool rounding_pays(const ak_gemm_source *b, int64_t rows)
{
    const bool along_n = b->n_stride == ak_element_bytes(b->dtype);
    return b->depth >= 32 && 2 * b->width > PANEL_WIDTH &&
           (b->is_packed || rows >= (along_n ? UNPACKED_ROUNDING_ROWS : TRANSPOSED_ROUNDING_ROWS));
}

/* One vector's columns of a slice, as [padded_depth][VEC_LANES] with zeros past its depth. */
AK_INLINE void convert_lanes(float *values, const ak_gemm_source *plain, int64_t column,
                             int64_t padded_depth)
{
    ak_gemm_source part = *plain;
    part.data = element_at(plain, 0, ak_min(column, plain->width - 1));
    part.width = ak_clamp(plain->width - column, 1, VEC_LANES);
    convert_to_panels(values, &part);
    memset(values + plain->depth * VEC_LANES, 0,
           (size_t)((padded_depth - plain->depth) * VEC_LANES) * sizeof *values);
}

#endif
