#include "neon/vec.h"

#include "generic/row.h"

const ak_row_kernels ak_row_neon = ROW_KERNELS;
