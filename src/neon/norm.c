#include "neon/vec.h"

#include "generic/norm.h"

const ak_norm_kernels ak_norm_neon = NORM_KERNELS;
