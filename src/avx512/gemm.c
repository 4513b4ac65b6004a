#include "avx512/words.h"

/* 24 sums. A tall tile of few columns halves the traffic on b, which comes from furthest away. */
enum { STRIP_ROWS = 12, PANEL_VECS = 2, DOT_ROWS = 4, DECODING_ROWS = 8 };

#define FOLDED_ROWS 0x94A /* 5 of 12 */
#define SCALE_FOR_EACH_BYTE true

#include "avx512/tile_fma.h"
#include "generic/gemm/decoded.h"
#include "generic/gemm/dot.h"
#include "generic/gemm/panels.h"
#include "generic/gemm/step.h"

/* Up to 16 columns would leave half of each panel empty, and fill one of AVX2's. */
static bool suits(const ak_gemm_source *b, int64_t rows)
{
    (void)rows;
    return b->width > PANEL_WIDTH / 2;
}

static const ak_gemm_kernel panels = {
    {.name = "gemm/avx512/f32-12x32"}, GEMM_PANEL_KERNEL, .suits = suits};
static const ak_gemm_kernel dots = {{.name = "gemm/avx512/f32-dots"}, GEMM_DOT_KERNEL};
static const ak_gemm_kernel decoded = {{.name = "gemm/avx512/f32-decoded"}, GEMM_DECODED_KERNEL};

extern const ak_gemm_kernel ak_gemm_int8_avx512_vnni, ak_gemm_int8_floats_avx512_vnni,
    ak_gemm_int8_avx512, ak_gemm_int16_blocks_avx512_vnni, ak_gemm_int16_blocks_avx512,
    ak_gemm_int16_avx512_vnni, ak_gemm_int16_avx512, ak_gemm_f32_wide_avx512, ak_gemm_f32_avx2;

// clang-format off
static const ak_gemm_kernel *const ranked[] = {
    &ak_gemm_int8_avx512_vnni,
    &ak_gemm_int8_floats_avx512_vnni,
    &ak_gemm_int8_avx512,
    &ak_gemm_int16_blocks_avx512_vnni,
    &ak_gemm_int16_blocks_avx512,
    &ak_gemm_int16_avx512_vnni,
    &ak_gemm_int16_avx512,
    &decoded,
    &dots,
    &ak_gemm_f32_wide_avx512,
    &panels,
    &ak_gemm_f32_avx2,
    NULL,
};
// clang-format on

/* For an L2 of 1 MiB. */
const ak_gemm_kernels ak_gemm_avx512 = {ranked, .cached_rows = 384, .step = gemm_step};
