/* Vector operations for NEON, on AArch64 and on ARMv7 with VFPv4. scalar/vec.h has the contract. */
#ifndef AK_NEON_VEC_H
#define AK_NEON_VEC_H

#include <arm_neon.h>
#include <sleef.h>
#include <string.h>

#include "core/base.h"

#define VEC_LANES INT64_C(4)

typedef float32x4_t vec;
typedef uint32x4_t vec_mask;
typedef uint16x4_t vec_half;

AK_INLINE vec vec_zero(void) { return vdupq_n_f32(0.0F); }
AK_INLINE vec vec_set(float x) { return vdupq_n_f32(x); }
AK_INLINE vec vec_load(const float *p) { return vld1q_f32(p); }
AK_INLINE void vec_store(float *p, vec x) { vst1q_f32(p, x); }
AK_INLINE vec_half vec_half_load(const uint16_t *p) { return vld1_u16(p); }
AK_INLINE void vec_half_store(uint16_t *p, vec_half x) { vst1_u16(p, x); }

AK_INLINE vec vec_load_partial(const float *p, int64_t count)
{
    if (count == 4)
        return vec_load(p);
    vec x = vld1q_lane_f32(p, vec_zero(), 0);
    if (count > 1)
        x = vld1q_lane_f32(p + 1, x, 1);
    return count > 2 ? vld1q_lane_f32(p + 2, x, 2) : x;
}

AK_INLINE vec_half vec_half_load_partial(const uint16_t *p, int64_t count)
{
    if (count == 4)
        return vec_half_load(p);
    vec_half x = vld1_lane_u16(p, vdup_n_u16(0), 0);
    if (count > 1)
        x = vld1_lane_u16(p + 1, x, 1);
    return count > 2 ? vld1_lane_u16(p + 2, x, 2) : x;
}

AK_INLINE void vec_store_partial(float *p, vec x, int64_t count)
{
    vst1q_lane_f32(p, x, 0);
    if (count > 1)
        vst1q_lane_f32(p + 1, x, 1);
    if (count > 2)
        vst1q_lane_f32(p + 2, x, 2);
    if (count > 3)
        vst1q_lane_f32(p + 3, x, 3);
}

AK_INLINE void vec_half_store_partial(uint16_t *p, vec_half x, int64_t count)
{
    vst1_lane_u16(p, x, 0);
    if (count > 1)
        vst1_lane_u16(p + 1, x, 1);
    if (count > 2)
        vst1_lane_u16(p + 2, x, 2);
    if (count > 3)
        vst1_lane_u16(p + 3, x, 3);
}

/* ARMv7's f16 conversions turn every NaN into the default one. */
AK_INLINE vec vec_from_f16(vec_half x) { return vcvt_f32_f16(vreinterpret_f16_u16(x)); }
AK_INLINE vec_half vec_to_f16(vec x) { return vreinterpret_u16_f16(vcvt_f16_f32(x)); }
AK_INLINE vec vec_from_bf16(vec_half x) { return vreinterpretq_f32_u32(vshll_n_u16(x, 16)); }

AK_INLINE vec_half vec_to_bf16(vec x)
{
    const uint32x4_t bits = vreinterpretq_u32_f32(x);
    const uint32x4_t odd = vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1));
    const uint32x4_t rounded = vaddq_u32(vaddq_u32(bits, vdupq_n_u32(0x7FFF)), odd);
    const uint32x4_t quiet = vorrq_u32(bits, vdupq_n_u32(0x00400000));
    return vshrn_n_u32(vbslq_u32(vceqq_f32(x, x), rounded, quiet), 16);
}

AK_INLINE vec vec_set_f16(const uint16_t *p) { return vec_from_f16(vld1_dup_u16(p)); }

AK_INLINE vec widen_four(int8x8_t bytes, int64_t half)
{
    const int16x8_t wide = vmovl_s8(bytes);
    return vcvtq_f32_s32(vmovl_s16(half ? vget_high_s16(wide) : vget_low_s16(wide)));
}

AK_INLINE vec vec_load_i8(const int8_t *p)
{
    int32_t word;
    memcpy(&word, p, sizeof word);
    return widen_four(vreinterpret_s8_s32(vdup_n_s32(word)), 0);
}

/* Neighbouring indices share a load and its first steps, which the compiler then does once. */
AK_INLINE vec vec_decode_q8(const int8_t *codes, int64_t index, vec scale)
{
    return vmulq_f32(widen_four(vld1_s8(codes + index / 2 * 8), index % 2), scale);
}

AK_INLINE vec vec_decode_q4(const uint8_t *codes, int64_t index, vec scale)
{
    const uint8x16_t bytes = vld1q_u8(codes);
    const uint8x16_t nibbles = index < 4 ? vandq_u8(bytes, vdupq_n_u8(15)) : vshrq_n_u8(bytes, 4);
    const int8x16_t levels = vsubq_s8(vreinterpretq_s8_u8(nibbles), vdupq_n_s8(8));
    return vmulq_f32(widen_four(index & 2 ? vget_high_s8(levels) : vget_low_s8(levels), index % 2),
                     scale);
}

AK_INLINE vec vec_add(vec a, vec b) { return vaddq_f32(a, b); }
AK_INLINE vec vec_sub(vec a, vec b) { return vsubq_f32(a, b); }
AK_INLINE vec vec_mul(vec a, vec b) { return vmulq_f32(a, b); }
AK_INLINE vec vec_fma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
AK_INLINE vec vec_fnma(vec a, vec b, vec c) { return vfmsq_f32(c, a, b); }
AK_INLINE vec vec_fma_exact(vec a, vec b, vec c) { return vec_fma(a, b, c); }
AK_INLINE vec vec_abs(vec x) { return vabsq_f32(x); }
AK_INLINE vec vec_max(vec a, vec b) { return vmaxq_f32(a, b); }
AK_INLINE vec vec_min(vec a, vec b) { return vminq_f32(a, b); }

AK_INLINE vec vec_copysign(vec magnitude, vec sign)
{
    return vbslq_f32(vdupq_n_u32(0x80000000), sign, magnitude);
}

AK_INLINE vec vec_shift_to_exponent(vec x)
{
    return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(x), 23));
}

AK_INLINE vec_mask vec_lt(vec a, vec b) { return vcltq_f32(a, b); }
AK_INLINE vec_mask vec_le(vec a, vec b) { return vcleq_f32(a, b); }
AK_INLINE vec_mask vec_eq(vec a, vec b) { return vceqq_f32(a, b); }
AK_INLINE vec_mask vec_mask_and(vec_mask a, vec_mask b) { return vandq_u32(a, b); }
AK_INLINE bool vec_mask_all(vec_mask mask)
{
    return vget_lane_u64(vreinterpret_u64_u16(vmovn_u32(mask)), 0) == UINT64_MAX;
}
AK_INLINE vec vec_select(vec_mask mask, vec if_true, vec if_false)
{
    return vbslq_f32(mask, if_true, if_false);
}

#ifdef __aarch64__

AK_INLINE vec vec_div(vec a, vec b) { return vdivq_f32(a, b); }
AK_INLINE vec add_pairs(vec a, vec b) { return vpaddq_f32(a, b); }

typedef float32x4_t vec_quad;
AK_INLINE vec_quad vec_quad_load(const float *p) { return vld1q_f32(p); }
AK_INLINE vec vec_accumulate_lane(vec a, vec_quad quad, int64_t lane, vec c)
{
    switch (lane) {
    case 0: return vfmaq_laneq_f32(c, a, quad, 0);
    case 1: return vfmaq_laneq_f32(c, a, quad, 1);
    case 2: return vfmaq_laneq_f32(c, a, quad, 2);
    default: return vfmaq_laneq_f32(c, a, quad, 3);
    }
}

AK_INLINE vec vec_exp2(vec x) { return Sleef_exp2f4_u35advsimd(x); }
AK_INLINE vec vec_tanh(vec x) { return Sleef_tanhf4_u35advsimd(x); }
AK_INLINE vec vec_pow(vec x, vec y) { return Sleef_powf4_u10advsimd(x, y); }

#else

/* ARMv7 divides only in the scalar unit. Its reciprocal estimate is no substitute: that flushes
 * to zero for divisors above 2^126. */
AK_INLINE vec vec_div(vec a, vec b)
{
    return (vec){a[0] / b[0], a[1] / b[1], a[2] / b[2], a[3] / b[3]};
}

AK_INLINE vec add_pairs(vec a, vec b)
{
    return vcombine_f32(vpadd_f32(vget_low_f32(a), vget_high_f32(a)),
                        vpadd_f32(vget_low_f32(b), vget_high_f32(b)));
}

/* ARMv7 has no fused multiply-add by lane. */
typedef const float *vec_quad;
AK_INLINE vec_quad vec_quad_load(const float *p) { return p; }
AK_INLINE vec vec_accumulate_lane(vec a, vec_quad quad, int64_t lane, vec c)
{
    return vec_fma(a, vld1q_dup_f32(quad + lane), c);
}

AK_INLINE vec vec_exp2(vec x) { return Sleef_exp2f4_u35neonvfpv4(x); }
AK_INLINE vec vec_tanh(vec x) { return Sleef_tanhf4_u35neonvfpv4(x); }
AK_INLINE vec vec_pow(vec x, vec y) { return Sleef_powf4_u10neonvfpv4(x, y); }

#endif

AK_INLINE vec vec_accumulate(vec a, vec b, vec c) { return vec_fma(a, b, c); }

AK_INLINE void vec_keep(vec x) { __asm__ volatile("" : : "w"(x)); }

AK_INLINE vec vec_swap_lanes(vec x, int64_t distance)
{
    return distance == 2 ? vextq_f32(x, x, 2) : vrev64q_f32(x);
}

AK_INLINE void vec_store_sums8(float *sums, const vec x[8])
{
    vec_store(sums, add_pairs(add_pairs(x[0], x[1]), add_pairs(x[2], x[3])));
    vec_store(sums + 4, add_pairs(add_pairs(x[4], x[5]), add_pairs(x[6], x[7])));
}

AK_INLINE void vec_transpose(vec rows[VEC_LANES])
{
    const float32x4x2_t top = vtrnq_f32(rows[0], rows[1]);
    const float32x4x2_t bottom = vtrnq_f32(rows[2], rows[3]);
    AK_UNROLLED_FOR (i, 2) {
        rows[i] = vcombine_f32(vget_low_f32(top.val[i]), vget_low_f32(bottom.val[i]));
        rows[i + 2] = vcombine_f32(vget_high_f32(top.val[i]), vget_high_f32(bottom.val[i]));
    }
}

AK_INLINE void vec_unzip(vec pair[2])
{
    const float32x4x2_t apart = vuzpq_f32(pair[0], pair[1]);
    pair[0] = apart.val[0];
    pair[1] = apart.val[1];
}

AK_INLINE void vec_zip(vec pair[2])
{
    const float32x4x2_t together = vzipq_f32(pair[0], pair[1]);
    pair[0] = together.val[0];
    pair[1] = together.val[1];
}

#endif
