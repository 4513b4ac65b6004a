#include "avx2/vec.h"

#include "generic/row.h"

const ak_row_kernels ak_row_avx2 = ROW_KERNELS;
