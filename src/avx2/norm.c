#include "avx2/vec.h"

#include "avx2/stream_as.h"

#include "generic/norm.h"

const ak_norm_kernels ak_norm_avx2 = NORM_KERNELS;
