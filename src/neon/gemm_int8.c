#include "neon/dot_signed.h"

/* Each sum is two registers. */
#ifdef __aarch64__
enum { STRIP_ROWS = 3, PANEL_VECS = 2, DECODING_ROWS = 2 };
#define TOTALS_IN_REGISTERS true
#else
enum { STRIP_ROWS = 2, PANEL_VECS = 2, DECODING_ROWS = 1 };
#endif

/* Two columns in each. Codes of under 8 bits are summed in 16, with a lane for each place in the
 * quad: a run's most is 4 * 63 * 127. Products of 8-bit codes are widened in pairs. */
typedef struct {
    int32x4_t halves[2];
} dot_sums;

/* Quad 0 starts the sums. */
AK_INLINE dot_sums dot_next(int64_t bits, dot_sums sums, words codes, const char *a, int64_t quad)
{
    const int8x16_t b = vreinterpretq_s8_u32(codes);
    const int8x16_t values = vreinterpretq_s8_u32(words_broadcast(a + 4 * quad));
    AK_UNROLLED_FOR (i, 2) {
        const int8x8_t x = i ? vget_high_s8(b) : vget_low_s8(b);
        const int8x8_t y = i ? vget_high_s8(values) : vget_low_s8(values);
        int32x4_t sum = sums.halves[i];
        if (bits == 8)
            sum = quad ? vpadalq_s16(sum, vmull_s8(x, y)) : vpaddlq_s16(vmull_s8(x, y));
        else
            sum = vreinterpretq_s32_s16(quad ? vmlal_s8(vreinterpretq_s16_s32(sum), x, y)
                                             : vmull_s8(x, y));
        /* Keeps the order written. Otherwise GCC's scheduler spills the sums. */
        __asm__ volatile("" : : "w"(sum));
        sums.halves[i] = sum;
    }
    return sums;
}

AK_INLINE dot_sums dot_first(int64_t bits, words codes, const char *a, const uint32_t *seed)
{
    (void)seed;
    return dot_next(bits, (dot_sums){0}, codes, a, 0);
}

AK_INLINE int32x4_t add_neighbours(int32x4_t x, int32x4_t y)
{
#ifdef __aarch64__
    return vpaddq_s32(x, y);
#else
    return vcombine_s32(vpadd_s32(vget_low_s32(x), vget_high_s32(x)),
                        vpadd_s32(vget_low_s32(y), vget_high_s32(y)));
#endif
}

AK_INLINE words dot_total(int64_t bits, dot_sums sums, const uint32_t *seed)
{
    AK_UNROLLED_FOR (i, 2)
        if (bits < 8)
            sums.halves[i] = vpaddlq_s16(vreinterpretq_s16_s32(sums.halves[i]));
    return vreinterpretq_u32_s32(add_neighbours(sums.halves[0], sums.halves[1])) + *seed;
}

#include "generic/gemm/int8.h"

const ak_gemm_kernel ak_gemm_int8_neon = {{"gemm/neon/int8", .precision = AK_PRECISION_INT8},
                                          GEMM_INT8_KERNEL};
