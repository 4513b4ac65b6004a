#include "scalar/vec.h"

#include "generic/norm.h"

const ak_norm_kernels ak_norm_scalar = NORM_KERNELS;
