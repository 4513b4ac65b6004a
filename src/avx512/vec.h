/* Vector operations for AVX-512 F, BW, DQ and VL. scalar/vec.h has the contract. */
#ifndef AK_AVX512_VEC_H
#define AK_AVX512_VEC_H

#include <immintrin.h>
#include <sleef.h>

#include "core/base.h"

#define VEC_LANES INT64_C(16)

typedef __m512 vec;
typedef __mmask16 vec_mask;
typedef __m256i vec_half;

AK_INLINE vec vec_zero(void) { return _mm512_setzero_ps(); }
AK_INLINE vec vec_set(float x) { return _mm512_set1_ps(x); }
AK_INLINE vec vec_load(const float *p) { return _mm512_loadu_ps(p); }
AK_INLINE void vec_store(float *p, vec x) { _mm512_storeu_ps(p, x); }
AK_INLINE vec_half vec_half_load(const uint16_t *p) { return _mm256_loadu_si256((const void *)p); }
AK_INLINE void vec_half_store(uint16_t *p, vec_half x) { _mm256_storeu_si256((void *)p, x); }

AK_INLINE vec_mask first_lanes(int64_t count) { return (vec_mask)((1U << count) - 1); }

AK_INLINE vec vec_load_partial(const float *p, int64_t count)
{
    return _mm512_maskz_loadu_ps(first_lanes(count), p);
}

AK_INLINE void vec_store_partial(float *p, vec x, int64_t count)
{
    _mm512_mask_storeu_ps(p, first_lanes(count), x);
}

AK_INLINE vec_half vec_half_load_partial(const uint16_t *p, int64_t count)
{
    return _mm256_maskz_loadu_epi16(first_lanes(count), p);
}

AK_INLINE void vec_half_store_partial(uint16_t *p, vec_half x, int64_t count)
{
    _mm256_mask_storeu_epi16(p, first_lanes(count), x);
}

AK_INLINE vec vec_from_f16(vec_half x) { return _mm512_cvtph_ps(x); }
AK_INLINE vec_half vec_to_f16(vec x)
{
    return _mm512_maskz_cvtps_ph(0xFFFF, x, _MM_FROUND_TO_NEAREST_INT);
}

AK_INLINE vec vec_from_bf16(vec_half x)
{
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(x), 16));
}

AK_INLINE vec_half vec_to_bf16(vec x)
{
    const __m512i bits = _mm512_castps_si512(x);
    const __m512i odd = _mm512_and_si512(_mm512_srli_epi32(bits, 16), _mm512_set1_epi32(1));
    const __m512i rounded =
        _mm512_add_epi32(_mm512_add_epi32(bits, _mm512_set1_epi32(0x7FFF)), odd);
    const __m512i result = _mm512_mask_or_epi32(rounded, _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q),
                                                bits, _mm512_set1_epi32(0x00400000));
    return _mm512_cvtepi32_epi16(_mm512_srli_epi32(result, 16));
}

AK_INLINE vec vec_set_f16(const uint16_t *p)
{
    return vec_from_f16(_mm256_set1_epi16((int16_t)*p));
}

AK_INLINE vec vec_load_i8(const int8_t *p)
{
    return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)p)));
}

AK_INLINE vec vec_decode_q8(const int8_t *codes, int64_t index, vec scale)
{
    return _mm512_mul_ps(vec_load_i8(codes + 16 * index), scale);
}

/* A block has only 16 different values, so they fit a register. VPERMPS reads four index bits. */
AK_INLINE vec vec_decode_q4(const uint8_t *codes, int64_t index, vec scale)
{
    const vec levels = _mm512_setr_ps(-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7);
    const __m512i bytes = _mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)codes));
    return _mm512_permutexvar_ps(index ? _mm512_srli_epi32(bytes, 4) : bytes,
                                 _mm512_mul_ps(levels, scale));
}

AK_INLINE vec vec_add(vec a, vec b) { return _mm512_add_ps(a, b); }
AK_INLINE vec vec_sub(vec a, vec b) { return _mm512_sub_ps(a, b); }
AK_INLINE vec vec_mul(vec a, vec b) { return _mm512_mul_ps(a, b); }
AK_INLINE vec vec_div(vec a, vec b) { return _mm512_div_ps(a, b); }
AK_INLINE vec vec_fma(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }
AK_INLINE vec vec_fnma(vec a, vec b, vec c) { return _mm512_fnmadd_ps(a, b, c); }
AK_INLINE vec vec_fma_exact(vec a, vec b, vec c) { return vec_fma(a, b, c); }
AK_INLINE vec vec_abs(vec x) { return _mm512_abs_ps(x); }
AK_INLINE vec vec_max(vec a, vec b) { return _mm512_max_ps(a, b); }
AK_INLINE vec vec_min(vec a, vec b) { return _mm512_min_ps(a, b); }

AK_INLINE vec vec_copysign(vec magnitude, vec sign)
{
    return _mm512_or_ps(vec_abs(magnitude), _mm512_and_ps(vec_set(-0.0F), sign));
}

AK_INLINE vec vec_shift_to_exponent(vec x)
{
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(x), 23));
}

typedef const float *vec_quad;
AK_INLINE vec_quad vec_quad_load(const float *p) { return p; }

/* Left to choose among the three forms of the FMA, GCC rotates the sums and then spills one. */
AK_INLINE vec vec_accumulate(vec a, vec b, vec c)
{
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
    return c;
}

AK_INLINE vec vec_accumulate_lane(vec a, vec_quad quad, int64_t lane, vec c)
{
    return vec_accumulate(a, vec_set(quad[lane]), c);
}

AK_INLINE void vec_keep(vec x) { __asm__ volatile("" : : "v"(x)); }

AK_INLINE vec_mask vec_lt(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
AK_INLINE vec_mask vec_le(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
AK_INLINE vec_mask vec_eq(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
AK_INLINE vec_mask vec_mask_and(vec_mask a, vec_mask b) { return a & b; }
AK_INLINE bool vec_mask_all(vec_mask mask) { return mask == 0xFFFF; }
AK_INLINE vec vec_select(vec_mask mask, vec if_true, vec if_false)
{
    return _mm512_mask_blend_ps(mask, if_false, if_true);
}

AK_INLINE vec vec_swap_lanes(vec x, int64_t distance)
{
    if (distance >= 4)
        return distance == 8 ? _mm512_shuffle_f32x4(x, x, 0x4E) : _mm512_shuffle_f32x4(x, x, 0xB1);
    return distance == 2 ? _mm512_shuffle_ps(x, x, 0x4E) : _mm512_shuffle_ps(x, x, 0xB1);
}

/* Adds neighbouring lanes within each 128-bit quarter: a's two sums, then b's. */
AK_INLINE vec add_pairs(vec a, vec b)
{
    return vec_add(_mm512_shuffle_ps(a, b, 0x88), _mm512_shuffle_ps(a, b, 0xDD));
}

AK_INLINE void vec_store_sums8(float *sums, const vec x[8])
{
    const vec low = add_pairs(add_pairs(x[0], x[1]), add_pairs(x[2], x[3]));
    const vec high = add_pairs(add_pairs(x[4], x[5]), add_pairs(x[6], x[7]));
    const vec halves =
        vec_add(_mm512_shuffle_f32x4(low, high, 0x44), _mm512_shuffle_f32x4(low, high, 0xEE));
    const vec ordered = _mm512_shuffle_f32x4(halves, halves, 0xD8);
    _mm256_storeu_ps(
        sums, _mm256_add_ps(_mm512_castps512_ps256(ordered), _mm512_extractf32x8_ps(ordered, 1)));
}

AK_INLINE void vec_transpose(vec rows[VEC_LANES])
{
    vec mixed[16];
    AK_UNROLLED_FOR (i, 8) {
        mixed[2 * i] = _mm512_unpacklo_ps(rows[2 * i], rows[2 * i + 1]);
        mixed[2 * i + 1] = _mm512_unpackhi_ps(rows[2 * i], rows[2 * i + 1]);
    }
    AK_UNROLLED_FOR (i, 8) {
        const int64_t first = i / 2 * 4 + i % 2;
        rows[2 * i] = _mm512_shuffle_ps(mixed[first], mixed[first + 2], 0x44);
        rows[2 * i + 1] = _mm512_shuffle_ps(mixed[first], mixed[first + 2], 0xEE);
    }
    /* Each 4 x 4 square is transposed now; what is left is to transpose the grid of squares. */
    AK_UNROLLED_FOR (i, 8) {
        const int64_t first = i / 4 * 8 + i % 4;
        mixed[first] = _mm512_shuffle_f32x4(rows[first], rows[first + 4], 0x88);
        mixed[first + 4] = _mm512_shuffle_f32x4(rows[first], rows[first + 4], 0xDD);
    }
    AK_UNROLLED_FOR (i, 8) {
        rows[i] = _mm512_shuffle_f32x4(mixed[i], mixed[i + 8], 0x88);
        rows[i + 8] = _mm512_shuffle_f32x4(mixed[i], mixed[i + 8], 0xDD);
    }
}

/* pair[0] gets the lanes that `first` numbers, and pair[1] those `distance` further on. */
AK_INLINE void pick_lanes(vec pair[2], __m512i first, int32_t distance)
{
    const __m512i second = _mm512_add_epi32(first, _mm512_set1_epi32(distance));
    const vec picked = _mm512_permutex2var_ps(pair[0], first, pair[1]);
    pair[1] = _mm512_permutex2var_ps(pair[0], second, pair[1]);
    pair[0] = picked;
}

AK_INLINE void vec_unzip(vec pair[2])
{
    pick_lanes(pair, _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30),
               1);
}

AK_INLINE void vec_zip(vec pair[2])
{
    pick_lanes(pair, _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23), 8);
}

AK_INLINE vec vec_exp2(vec x) { return Sleef_exp2f16_u35avx512f(x); }
AK_INLINE vec vec_tanh(vec x) { return Sleef_tanhf16_u35avx512f(x); }
AK_INLINE vec vec_pow(vec x, vec y) { return Sleef_powf16_u10avx512f(x, y); }

#endif
