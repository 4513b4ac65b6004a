#include "neon/vec.h"

AK_INLINE int8x8_t pack_eight(vec a, vec b)
{
    return vmovn_s16(vcombine_s16(vmovn_s32(vcvtq_s32_f32(a)), vmovn_s32(vcvtq_s32_f32(b))));
}

AK_INLINE int8x16_t pack_sixteen(const vec x[4])
{
    return vcombine_s8(pack_eight(x[0], x[1]), pack_eight(x[2], x[3]));
}

AK_INLINE void store_q8_codes(char *codes, const vec x[8])
{
    vst1q_s8((int8_t *)codes, pack_sixteen(x));
    vst1q_s8((int8_t *)codes + 16, pack_sixteen(x + 4));
}

AK_INLINE void store_q4_codes(char *codes, const vec x[8])
{
    vst1q_s8((int8_t *)codes, vsliq_n_s8(pack_sixteen(x), pack_sixteen(x + 4), 4));
}

#include "generic/serving.h"

const ak_serving_kernels ak_serving_neon = SERVING_KERNELS;
