#include "scalar/words.h"

/* Eight adjacent sums a row, which compilers turn into two baseline vectors. */
enum { STRIP_ROWS = 4, PANEL_VECS = 8, DOT_ROWS = 2, DECODING_ROWS = 1 };

#include "generic/gemm/decoded.h"
#include "generic/gemm/dot.h"
#include "generic/gemm/panels.h"
#include "generic/gemm/step.h"

static const ak_gemm_kernel panels = {{.name = "gemm/scalar/f32"}, GEMM_PANEL_KERNEL};
static const ak_gemm_kernel dots = {{.name = "gemm/scalar/f32-dots"}, GEMM_DOT_KERNEL};
static const ak_gemm_kernel decoded = {{.name = "gemm/scalar/f32-decoded"}, GEMM_DECODED_KERNEL};

extern const ak_gemm_kernel ak_gemm_int8_scalar;

static const ak_gemm_kernel *const ranked[] = {
    &ak_gemm_int8_scalar, &decoded, &dots, &panels, NULL,
};

/* For an L2 of 512 KiB. */
const ak_gemm_kernels ak_gemm_scalar = {ranked, .cached_rows = 288, .step = gemm_step};
