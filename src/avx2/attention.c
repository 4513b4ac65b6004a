#include "avx2/vec.h"

/* 12 sums, 3 vectors of rows and a broadcast fill the 16 registers. */
enum { WIDE_ROWS = 4, WIDE_VECS = 3, THIN_SUMS = 8, MAX_THIN_ROWS = 20 };
#define THIN_WIDTH 4

#include "generic/attention/softmax.h"
#include "generic/attention/thin.h"
#include "generic/attention/wide.h"

static const ak_attention_products thin = {{.name = "attention/avx2/f32-thin"}, THIN_F32_PRODUCTS};
static const ak_attention_products wide = {{.name = "attention/avx2/f32-wide"}, WIDE_F32_PRODUCTS};

extern const ak_attention_products ak_attention_int16_thin_avx_vnni, ak_attention_int16_thin_avx2,
    ak_attention_int8_wide_avx_vnni, ak_attention_int16_wide_avx_vnni, ak_attention_int16_wide_avx2;

// clang-format off
static const ak_attention_products *const ranked[] = {
    &ak_attention_int16_thin_avx_vnni,
    &ak_attention_int16_thin_avx2,
    &thin,
    &ak_attention_int8_wide_avx_vnni,
    &ak_attention_int16_wide_avx_vnni,
    &ak_attention_int16_wide_avx2,
    &wide,
    NULL,
};
// clang-format on

const ak_attention_kernels ak_attention_avx2 = {ranked, ATTENTION_PASSES};
