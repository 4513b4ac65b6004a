#include "avx2/words.h"

/* Of 16 registers: 12 sums, 2 of b and a broadcast. Dots with a third row would spill. */
enum { STRIP_ROWS = 6, PANEL_VECS = 2, DOT_ROWS = 2, DECODING_ROWS = 3 };

/* The shuffle that converts bf16 takes one more. */
#define BF16_FEWER_ROWS 1

#include "generic/gemm/decoded.h"
#include "generic/gemm/dot.h"
#include "generic/gemm/panels.h"
#include "generic/gemm/step.h"

/* AVX-512 ranks it too, for matrices of few columns. */
const ak_gemm_kernel ak_gemm_f32_avx2 = {{.name = "gemm/avx2/f32-6x16"}, GEMM_PANEL_KERNEL};
static const ak_gemm_kernel dots = {{.name = "gemm/avx2/f32-dots"}, GEMM_DOT_KERNEL};
static const ak_gemm_kernel decoded = {{.name = "gemm/avx2/f32-decoded"}, GEMM_DECODED_KERNEL};

extern const ak_gemm_kernel ak_gemm_int8_avx_vnni, ak_gemm_int8_floats_avx_vnni, ak_gemm_int8_avx2,
    ak_gemm_int16_blocks_avx_vnni, ak_gemm_int16_blocks_avx2, ak_gemm_int16_avx_vnni,
    ak_gemm_int16_avx2;

// clang-format off
static const ak_gemm_kernel *const ranked[] = {
    &ak_gemm_int8_avx_vnni,
    &ak_gemm_int8_floats_avx_vnni,
    &ak_gemm_int8_avx2,
    &ak_gemm_int16_blocks_avx_vnni,
    &ak_gemm_int16_blocks_avx2,
    &ak_gemm_int16_avx_vnni,
    &ak_gemm_int16_avx2,
    &decoded,
    &dots,
    &ak_gemm_f32_avx2,
    NULL,
};
// clang-format on

/* For an L2 of 512 KiB. */
const ak_gemm_kernels ak_gemm_avx2 = {ranked, .cached_rows = 288, .step = gemm_step};
