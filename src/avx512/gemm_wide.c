/* A second f32 tile, for matrices whose columns fill its panels. */
#include "avx512/vec.h"

/* The same 24 sums as in gemm.c, from 11 loads in place of 14. */
enum { STRIP_ROWS = 8, PANEL_VECS = 3 };

#define FOLDED_ROWS 0x11 /* 2 of 8 */

#include "avx512/tile_fma.h"
#include "generic/gemm/panels.h"

/* It is a few percent faster than the 12 x 32 tile on packed weights, and as much slower otherwise,
 * which weighs against the padding of each. */
static bool suits(const ak_gemm_source *b, int64_t rows)
{
    (void)rows;
    const int64_t padded = ak_round_up(b->width, 2 * VEC_LANES);
    const int64_t most = b->is_packed ? padded + padded / 64 : padded - padded / 16;
    return ak_round_up(b->width, PANEL_WIDTH) <= most;
}

const ak_gemm_kernel ak_gemm_f32_wide_avx512 = {
    {.name = "gemm/avx512/f32-8x48"}, GEMM_PANEL_KERNEL, .suits = suits};
