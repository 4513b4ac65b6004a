#include "scalar/vec.h"

enum { MOVE_BYTES = 16, F16_KEEPS_PAYLOAD = true, PATCH_SIDE = 4 };

AK_INLINE void move_vector(char *out, const char *x) { memcpy(out, x, MOVE_BYTES); }

AK_INLINE int64_t patch_rows(int64_t bytes)
{
    (void)bytes;
    return PATCH_SIDE;
}

AK_INLINE int64_t patch_columns(int64_t bytes) { return patch_rows(bytes); }

AK_INLINE void transpose_patch(int64_t bytes, char *restrict out, int64_t out_stride,
                               const char *restrict x, int64_t x_stride)
{
    AK_UNROLLED_FOR (row, PATCH_SIDE)
        AK_UNROLLED_FOR (column, PATCH_SIDE)
            memcpy(out + (row * out_stride + column * bytes), x + (column * x_stride + row * bytes),
                   (size_t)bytes);
}

#include "generic/layout.h"

const ak_layout_kernels ak_layout_scalar = {LAYOUT_KERNELS};
