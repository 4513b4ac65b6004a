/* From rows of x to the maps that normalise them. */
#ifndef AK_OPS_NORM_STATISTICS_H
#define AK_OPS_NORM_STATISTICS_H

#include "ops/norm/passes.h"

enum { AK_NORM_MAX_ROWS = 32 };

typedef struct {
    const ak_kernels *kernels;
    int64_t width;
    double per_value; /* 1 / width */
    double eps;
    bool subtracts_mean;
} ak_norm_rule;

/* `x` has any strides, and at most AK_NORM_MAX_ROWS rows. */
void ak_norm_find_maps(const ak_norm_rule *rule, ak_norm_map *maps, const ak_grid *x, int64_t rows);

#endif
