#include "scalar/vec.h"

#include "generic/row.h"

const ak_row_kernels ak_row_scalar = ROW_KERNELS;
