/* GEMM's kernels. The driver brings `a` into f32 scratch a chunk of K at a time; `b` is read in
 * panels, which are `panel_width` adjacent columns. */
#ifndef AK_CORE_GEMM_KERNELS_H
#define AK_CORE_GEMM_KERNELS_H

#include "attnkit/gemm.h"
#include "core/base.h"

/* The most values of K in a chunk. A panel's chunk stays in cache while the rows of `a` pass by. */
#define AK_GEMM_CHUNK INT64_C(256)

/* Floats from one row of a chunk to the next: a constant, so that a kernel reaches every row from
 * one register, and an odd number of cache lines, so that rows fall into different sets. */
#define AK_GEMM_A_PITCH (AK_GEMM_CHUNK + 16)

/* Floats in a row of sums. A group, the unit of the epilogue, is as many panels as fit in one. */
#define AK_GEMM_GROUP INT64_C(64)

/* The widest panel of any ISA. */
#define AK_GEMM_MAX_PANEL INT64_C(48)

/* A part of `b` in the caller's storage or in packed weights. */
typedef struct {
    const char *data;
    int32_t dtype;
    int64_t depth, width;
    int64_t k_stride, n_stride; /* in bytes */
} ak_gemm_source;

/* Memory to prefetch, in runs of 2^run_shift bytes. It may pass the end of a buffer. */
typedef struct {
    uintptr_t first;
    uintptr_t pitch; /* from one run to the next; 0 if all the bytes are in one run */
    uint32_t run_shift;
    uint32_t bytes;
} ak_gemm_region;

/* c = alpha * a @ b + addend, for whole panels and at most one chunk. */
typedef struct {
    const float *a;
    int64_t rows, depth, panels;
    const char *b;
    int64_t b_pitch;    /* bytes from one k to the next */
    int64_t panel_step; /* bytes from one panel to the next */
    float alpha;
    const float *addend; /* may be c */
    float *c;
    int64_t addend_pitch, c_pitch; /* in floats */

    /* The part of `b` that comes next. Its prefetches are spread evenly over the product. */
    ak_gemm_region ahead;

    /* Rows that the driver will touch soon. `multiply` prefetches a panel's width of each along
     * with that row's tile, so that the misses hide behind the arithmetic. */
    uintptr_t warm, warm_pitch;
} ak_gemm_product;

typedef struct ak_gemm_kernels {
    int64_t panel_width, group_width;
    int64_t strip_rows;  /* the most rows in a register tile */
    int64_t cached_rows; /* rows times chunks of `a` that stay in L2 while panels pass through */

    /* For f32 panels without gaps. An element's bits do not depend on its place in the product. */
    void (*multiply)(const ak_gemm_product *product);

    /* For few rows: converts `b` in registers, and prefetches at the rate that memory needs.
     * If `ahead` has a pitch, it stands for rows of the same shape as `b`'s. */
    void (*stream)(const ak_gemm_product *product, int32_t dtype);

    /* c += alpha * a @ b for few rows and a `b` that is dense along K. `a` is a run of chunks of
     * `rows` rows, padded with zeros to a whole vector; c's pitch is AK_GEMM_GROUP. */
    void (*dot)(float *c, float alpha, const float *a, int64_t rows, const ak_gemm_source *b);

    /* Lays `b` out as f32 panels [width / panel_width][depth][panel_width], padded with zeros. */
    void (*pack)(float *panels, const ak_gemm_source *b);

    /* x = op(x, y) for any step but a store, on `width` columns rounded up to a whole vector.
     * x's pitch is AK_GEMM_GROUP. A unary step ignores y. */
    void (*step)(int32_t op, float *x, int64_t rows, int64_t width, const float *y,
                 int64_t y_pitch);

    /* Kernels with other panels that the same CPUs run, or null. */
    const struct ak_gemm_kernels *narrow, *wide;
} ak_gemm_kernels;

#endif
