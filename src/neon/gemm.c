#include "neon/words.h"

#ifdef __aarch64__
/* 16 sums, 4 vectors of b, and 4 that each hold four values of a for FMA by lane. The rest of the
 * 32 registers let the compiler load early; with a fifth row, GCC spills. */
enum { STRIP_ROWS = 4, PANEL_VECS = 4, DOT_ROWS = 4, DECODING_ROWS = 1 };
#else
/* Of 16 registers: 8 sums, 2 of b and the broadcasts. */
enum { STRIP_ROWS = 4, PANEL_VECS = 2, DOT_ROWS = 2, DECODING_ROWS = 1 };
#endif

#include "neon/tile_fma.h"

#include "generic/gemm/decoded.h"
#include "generic/gemm/dot.h"
#include "generic/gemm/panels.h"
#include "generic/gemm/step.h"

static const ak_gemm_kernel panels = {{.name = "gemm/neon/f32"}, GEMM_PANEL_KERNEL};
static const ak_gemm_kernel dots = {{.name = "gemm/neon/f32-dots"}, GEMM_DOT_KERNEL};
static const ak_gemm_kernel decoded = {{.name = "gemm/neon/f32-decoded"}, GEMM_DECODED_KERNEL};

extern const ak_gemm_kernel ak_gemm_int8_i8mm, ak_gemm_int8_floats_i8mm, ak_gemm_int8_dotprod,
    ak_gemm_int8_floats_dotprod, ak_gemm_int8_neon;

static const ak_gemm_kernel *const ranked[] = {
#ifdef __aarch64__
    &ak_gemm_int8_i8mm,
    &ak_gemm_int8_floats_i8mm,
    &ak_gemm_int8_dotprod,
    &ak_gemm_int8_floats_dotprod,
#endif
    &ak_gemm_int8_neon,
    &decoded,
    &dots,
    &panels,
    NULL,
};

/* For an L2 of 512 KiB. */
const ak_gemm_kernels ak_gemm_neon = {ranked, .cached_rows = 288, .step = gemm_step};
