#include "neon/vec.h"

#ifdef __aarch64__
/* 16 sums keep four FMA pipes busy, and leave room for 4 vectors of rows and 4 quads of keys. */
enum { WIDE_ROWS = 4, WIDE_VECS = 4, THIN_SUMS = 16, MAX_THIN_ROWS = 8 };
#else
/* ARMv7 has half the registers. */
enum { WIDE_ROWS = 4, WIDE_VECS = 3, THIN_SUMS = 8, MAX_THIN_ROWS = 8 };
#endif
#define THIN_WIDTH 4

#include "neon/tile_fma.h"

#include "generic/attention/softmax.h"
#include "generic/attention/thin.h"
#include "generic/attention/wide.h"

static const ak_attention_products thin = {{.name = "attention/neon/f32-thin"}, THIN_F32_PRODUCTS};
static const ak_attention_products wide = {{.name = "attention/neon/f32-wide"}, WIDE_F32_PRODUCTS};

extern const ak_attention_products ak_attention_int8_thin_dotprod, ak_attention_int8_wide_i8mm,
    ak_attention_int8_wide_dotprod;

static const ak_attention_products *const ranked[] = {
#ifdef __aarch64__
    &ak_attention_int8_thin_dotprod,
    &ak_attention_int8_wide_i8mm,
    &ak_attention_int8_wide_dotprod,
#endif
    &thin,
    &wide,
    NULL,
};

const ak_attention_kernels ak_attention_neon = {ranked, ATTENTION_PASSES};
