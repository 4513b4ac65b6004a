#include "scalar/vec.h"

/* 12 sums, 3 rows and a key fit the 16 registers of x86-64. */
enum { WIDE_ROWS = 4, WIDE_VECS = 3, THIN_SUMS = 8, MAX_THIN_ROWS = 4 };
#define THIN_WIDTH 4

#include "generic/attention/softmax.h"
#include "generic/attention/thin.h"
#include "generic/attention/wide.h"

static const ak_attention_products thin = {{.name = "attention/scalar/f32-thin"},
                                           THIN_F32_PRODUCTS};
static const ak_attention_products wide = {{.name = "attention/scalar/f32-wide"},
                                           WIDE_F32_PRODUCTS};

static const ak_attention_products *const ranked[] = {
    &thin,
    &wide,
    NULL,
};

const ak_attention_kernels ak_attention_scalar = {ranked, ATTENTION_PASSES};
