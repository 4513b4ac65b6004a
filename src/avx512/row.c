#include "avx512/vec.h"

#include "generic/row.h"

const ak_row_kernels ak_row_avx512 = ROW_KERNELS;
