#include "scalar/vec.h"

AK_INLINE void store_q8_codes(char *codes, const vec x[32])
{
    for (int64_t i = 0; i < 32; i++)
        codes[i] = (char)(int32_t)x[i];
}

AK_INLINE void store_q4_codes(char *codes, const vec x[32])
{
    for (int64_t i = 0; i < 16; i++)
        codes[i] = (char)((int32_t)x[i] | (int32_t)x[i + 16] << 4);
}

#include "generic/serving.h"

const ak_serving_kernels ak_serving_scalar = SERVING_KERNELS;
