/* A copy between views, reduced to as few axes as possible and cut into tiles.
 *
 * Every layout operator checks its arguments, describes its work as one to three of these, and
 * runs them together. */
#ifndef AK_OPS_LAYOUT_PLAN_H
#define AK_OPS_LAYOUT_PLAN_H

#include "core/layout_kernels.h"
#include "dispatch/call.h"

enum { AK_COPY_OUT, AK_COPY_X, AK_COPY_BIAS, AK_COPY_OPERANDS };

typedef struct {
    int64_t size;
    int64_t tile; /* indices in a whole tile */
    int64_t strides[AK_COPY_OPERANDS];
} ak_copy_axis;

typedef struct {
    char *data[AK_COPY_OPERANDS];
    int32_t dtypes[AK_COPY_OPERANDS]; /* ATTNKIT_NONE for no bias */
    int32_t rank;                     /* at least 2 */
    /* A kernel call covers a tile's columns (axis 0, the output's innermost) and rows (axis 1). */
    ak_copy_axis axes[ATTNKIT_MAX_RANK];
    bool changes_blocks;  /* one side has blocks and the other floats: the axes count blocks */
    int64_t value_stride; /* then, from one of a block's floats to the next */
    int64_t tiles;        /* 0 if there is nothing to do */
    int64_t bytes;        /* read from x and written */
} ak_copy_plan;

/* Plans out = x + bias for views of checked memory. `x` has out's shape, and `bias` is null,
 * absent, or broadcasts against it. The dtypes have passed ak_check_conversion, or else one is a
 * float and the other has blocks that can be converted, and there is no bias. */
void ak_plan_copy(ak_copy_plan *plan, const attnkit_tensor *out, const attnkit_tensor *x,
                  const attnkit_tensor *bias);

/* Runs the plans as one phase. */
void ak_run_copies(const ak_call *call, const ak_copy_plan *plans, int64_t count);

#endif
