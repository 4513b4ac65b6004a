#include "avx512/vec.h"

/* A whole chunk by 32 columns: the state is read once, and a strip of 128 channels is 16 KiB. */
#define LINEAR_TILE_ROWS INT64_C(8)
#define LINEAR_TILE_VECS INT64_C(2)
#define LINEAR_STEP_VECS INT64_C(8)
#define FOLDED_ROWS 0x49 /* 3 of 8 */

#include "avx512/stream_as.h"
#include "avx512/tile_fma.h"
#include "generic/linear.h"

/* Rows that end in half a vector are whole ones for AVX2, which then needs neither copies nor
 * masked stores. That outweighs its width in steps, and in the chunks of small heads. */
static attnkit_isa faster_isa(int64_t key_dim, int64_t value_dim, bool in_steps)
{
    const int64_t size = ak_max(key_dim, value_dim);
    const bool ends_in_half = (key_dim | value_dim) % VEC_LANES == VEC_LANES / 2;
    const bool avx2_wins =
        in_steps ? ends_in_half || size < VEC_LANES : ends_in_half && size < 2 * VEC_LANES;
    return avx2_wins ? ATTNKIT_ISA_AVX2 : ATTNKIT_ISA_DEFAULT;
}

const ak_linear_kernels ak_linear_avx512 = {LINEAR_KERNELS, .faster_isa = faster_isa};
