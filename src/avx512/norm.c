#include "avx512/vec.h"

#include "avx512/stream_as.h"

#include "generic/norm.h"

const ak_norm_kernels ak_norm_avx512 = NORM_KERNELS;
