/* GEMM's kernels, as ranked descriptors.
 *
 * The driver brings rows of `a` into scratch, a slice of K at a time, and cuts `b` into parts. What
 * a slice of `a` holds, and how packed weights lie within a panel, is the kernel's own business. */
#ifndef AK_CORE_GEMM_KERNELS_H
#define AK_CORE_GEMM_KERNELS_H

#include "attnkit/gemm.h"
#include "core/descriptor.h"
#include "core/family.h"
#include "core/traits.h"

/* The most values of K in a slice. A panel's slice stays in cache while the rows of `a` pass by. */
#define AK_GEMM_SLICE INT64_C(256)
_Static_assert(AK_GEMM_SLICE % AK_MAX_BLOCK_VALUES == 0, "a slice must be whole blocks");

/* Floats from one f32 row of a slice to the next: a constant, so that a kernel reaches every row
 * from one register, and an odd number of cache lines, so that rows fall into different sets. */
#define AK_GEMM_A_PITCH (AK_GEMM_SLICE + 16)
#define AK_GEMM_A_BYTES (AK_GEMM_A_PITCH * (int64_t)sizeof(float))

/* Floats in a row of sums. A slab, the unit of the epilogue, is as many panels as fit in one. */
#define AK_GEMM_SLAB INT64_C(64)
#define AK_GEMM_MIN_SLAB INT64_C(48)

/* Bytes of a kernel's own scratch for each value of K in a slice, in whole blocks of 32: room for
 * a slab as f32, beside its stored form. */
#define AK_GEMM_SCRATCH_PER_K (AK_GEMM_SLAB * 11 / 2)

/* Dot products beat panels for up to this many rows, if each row has this much of K to repay its
 * sums across the lanes. The driver transposes a tall product to suit. */
#define AK_GEMM_MOST_DOT_ROWS INT64_C(16)
#define AK_GEMM_DEPTH_PER_DOT_ROW INT64_C(16)

/* A matrix of `b`, or a part of one that starts at a panel. */
typedef struct {
    char *data; /* written by `unpack` alone */
    int32_t dtype;
    bool is_packed;
    int64_t depth, width;
    /* Bytes from one element to the next. Packed weights have n_stride alone: their column_bytes.
     */
    int64_t k_stride, n_stride;
} ak_gemm_source;

/* Where the parts of a packed matrix are. The one at a column and a slice of K starts
 * column * column_bytes + slice * slice_bytes into it, and the last panel is padded. */
typedef struct {
    int64_t column_bytes, slice_bytes;
} ak_gemm_layout;

/* c = alpha * a @ b + addend for one part of `b`, on its width rounded up to whole panels. */
typedef struct {
    const char *a; /* the part's first value in [slices][rows][a_bytes] */
    int64_t rows;
    ak_gemm_source b;
    ak_gemm_source next; /* the part that follows, to prefetch; its width is 0 if there is none */
    /* For a thin product on a plain `b` without gaps, whose parts are many short runs: where the
     * part's bytes would start in the next columns, if those were read in memory order. Else 0. */
    uintptr_t in_order;
    ak_fetching fetching;
    float alpha;
    const float *addend; /* may be c */
    float *c;
    int64_t addend_pitch, c_pitch; /* in floats */
    char *scratch;

    /* Rows that the driver will touch soon. A kernel may prefetch a panel's width of each along
     * with that row's tile, so that the misses hide behind the arithmetic. */
    uintptr_t warm, warm_pitch;
} ak_gemm_product;

/* What reading `b` costs, which decides how the driver cuts a product into blocks. */
typedef enum {
    AK_READ_IN_PLACE,  /* little: a few strips of rows hide it */
    AK_READ_CONVERTED, /* a conversion for each block, which more rows repay */
    AK_READ_STREAMED,  /* more than the arithmetic, so the rows stay together */
    AK_READ_SWEPT,     /* the same, and parts go across the whole block before they go down K */
} ak_gemm_reading;

/* How a kernel takes one shape of product. */
typedef struct {
    void (*multiply)(const ak_gemm_product *product);
    ak_gemm_reading reading;
    int64_t width; /* of a part: a panel or a slab */
    int64_t depth; /* of a part, at most: a power of two */
} ak_gemm_route;

/* With packed weights, an element of `c` has the same bits on each of a kernel's routes, whatever
 * the number of rows and its place among them. */
typedef struct ak_gemm_kernel {
    ak_descriptor head;
    uint32_t dtypes; /* of `b` */
    int64_t panel_width, slab_width;
    int64_t strip_rows; /* the most rows in a register tile */
    int64_t sum_depth;  /* values of K that it adds up in registers: whole slices, a power of two */

    /* Whether it beats the kernels ranked after it. Null means always. Weights are packed before
     * their rows are known, so `rows` is 0 for them. Neither reads b's data. */
    bool (*suits)(const ak_gemm_source *b, int64_t rows);
    ak_gemm_route (*route)(const ak_gemm_source *b, int64_t rows);

    /* Rounds a slice of one row of `a` into `a_bytes`, to meet weights of `dtype`. If it is null,
     * the kernel takes f32 values, padded with zeros to a whole vector. */
    void (*round_a)(char *to, const float *row, int64_t depth, int32_t dtype);
    int64_t a_bytes; /* at most AK_GEMM_A_BYTES */

    /* These two move a slice of one panel, between its place in packed weights and a plain view. */
    ak_gemm_layout (*layout)(int32_t dtype, int64_t depth);
    void (*pack)(const ak_gemm_source *packed, const ak_gemm_source *plain);
    void (*unpack)(const ak_gemm_source *packed, const ak_gemm_source *plain);

    /* Its packed weights are also a plain [N,K] matrix, and `a` and `b` may trade places without
     * changing a bit, as long as the new `b` is dense along K. */
    bool is_symmetric;
} ak_gemm_kernel;

typedef struct ak_gemm_kernels {
    const ak_gemm_kernel *const *ranked; /* the last take any product */
    int64_t
        cached_rows; /* f32 rows times slices of `a` that stay in L2 while panels pass through */

    /* x = op(x, y) for any step but a store, on `width` columns rounded up to a whole vector.
     * x's pitch is AK_GEMM_SLAB. A unary step ignores y. */
    void (*step)(int32_t op, float *x, int64_t rows, int64_t width, const float *y,
                 int64_t y_pitch);
} ak_gemm_kernels;

AK_LINK_FAMILY(gemm)

#endif
