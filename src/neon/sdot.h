/* generic/gemm/int8_runs.h's operations with SDOT by lane. */
#ifndef AK_NEON_SDOT_H
#define AK_NEON_SDOT_H

#include "neon/dot_signed.h"

typedef int32x4_t dot_sums;

AK_INLINE dot_sums dot_next(int64_t bits, dot_sums sums, words codes, const char *a, int64_t quad)
{
    (void)bits;
    const int8x16_t b = vreinterpretq_s8_u32(codes);
    const int8x16_t four_quads = vld1q_s8((const int8_t *)a + quad / 4 * 16);
#define SDOT_BY_LANE(lane)                                                                         \
    ASM_IN_ORDER("sdot %0.4s, %1.16b, %2.4b[" #lane "]" : "+w"(sums) : "w"(b), "w"(four_quads))
    switch (quad % 4) { // NOLINT(bugprone-branch-clone): the instructions differ
    case 0: SDOT_BY_LANE(0); break;
    case 1: SDOT_BY_LANE(1); break;
    case 2: SDOT_BY_LANE(2); break;
    default: SDOT_BY_LANE(3); break;
    }
    return sums;
}

AK_INLINE dot_sums dot_first(int64_t bits, words codes, const char *a, const uint32_t *seed)
{
    return dot_next(bits, vreinterpretq_s32_u32(vld1q_dup_u32(seed)), codes, a, 0);
}

AK_INLINE words dot_total(int64_t bits, dot_sums sums, const uint32_t *seed)
{
    (void)bits;
    (void)seed;
    return vreinterpretq_u32_s32(sums);
}

#endif
