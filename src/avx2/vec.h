/* Vector operations for AVX2 with FMA and F16C. scalar/vec.h has the contract. */
#ifndef AK_AVX2_VEC_H
#define AK_AVX2_VEC_H

#include <immintrin.h>
#include <sleef.h>
#include <string.h>

#include "core/base.h"

#define VEC_LANES INT64_C(8)

typedef __m256 vec;
typedef __m256 vec_mask;
typedef __m128i vec_half;

AK_INLINE vec vec_zero(void) { return _mm256_setzero_ps(); }
AK_INLINE vec vec_set(float x) { return _mm256_set1_ps(x); }
AK_INLINE vec vec_load(const float *p) { return _mm256_loadu_ps(p); }
AK_INLINE void vec_store(float *p, vec x) { _mm256_storeu_ps(p, x); }
AK_INLINE vec_half vec_half_load(const uint16_t *p) { return _mm_loadu_si128((const void *)p); }
AK_INLINE void vec_half_store(uint16_t *p, vec_half x) { _mm_storeu_si128((void *)p, x); }

/* The partial forms go piece by piece, not through VMASKMOV: AMD leaves it open whether masked-off
 * lanes fault, QEMU's do, and masked stores are microcoded on Zen. */

/* `bytes` is even and at most 16. */
AK_INLINE __m128i load_leading_bytes(const char *p, int64_t bytes)
{
    if (bytes == 16)
        return _mm_loadu_si128((const void *)p);
    uint64_t rest = 0;
    if (bytes & 2)
        memcpy(&rest, p + (bytes & 12), 2);
    if (bytes & 4) {
        uint32_t word;
        memcpy(&word, p + (bytes & 8), 4);
        rest = rest << 32 | word;
    }
    return bytes & 8 ? _mm_insert_epi64(_mm_loadl_epi64((const void *)p), (int64_t)rest, 1)
                     : _mm_cvtsi64_si128((int64_t)rest);
}

AK_INLINE void store_leading_bytes(char *p, __m128i x, int64_t bytes)
{
    if (bytes == 16) {
        _mm_storeu_si128((void *)p, x);
        return;
    }
    if (bytes & 8)
        _mm_storel_epi64((void *)p, x);
    uint64_t rest = (uint64_t)(bytes & 8 ? _mm_extract_epi64(x, 1) : _mm_cvtsi128_si64(x));
    if (bytes & 4) {
        memcpy(p + (bytes & 8), &rest, 4);
        rest >>= 32;
    }
    if (bytes & 2)
        memcpy(p + (bytes & 12), &rest, 2);
}

AK_INLINE vec vec_load_partial(const float *p, int64_t count)
{
    if (count <= 4)
        return _mm256_zextps128_ps256(
            _mm_castsi128_ps(load_leading_bytes((const char *)p, 4 * count)));
    const __m128i high = load_leading_bytes((const char *)(p + 4), 4 * (count - 4));
    return _mm256_set_m128(_mm_castsi128_ps(high), _mm_loadu_ps(p));
}

AK_INLINE void vec_store_partial(float *p, vec x, int64_t count)
{
    const __m256i bits = _mm256_castps_si256(x);
    store_leading_bytes((char *)p, _mm256_castsi256_si128(bits), 4 * ak_min(count, 4));
    if (count > 4)
        store_leading_bytes((char *)(p + 4), _mm256_extracti128_si256(bits, 1), 4 * (count - 4));
}

AK_INLINE vec_half vec_half_load_partial(const uint16_t *p, int64_t count)
{
    return load_leading_bytes((const char *)p, 2 * count);
}

AK_INLINE void vec_half_store_partial(uint16_t *p, vec_half x, int64_t count)
{
    store_leading_bytes((char *)p, x, 2 * count);
}

AK_INLINE vec vec_from_f16(vec_half x) { return _mm256_cvtph_ps(x); }
AK_INLINE vec_half vec_to_f16(vec x) { return _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }

/* From memory this is a broadcasting load and one shuffle; widening and shifting takes two. */
AK_INLINE vec vec_from_bf16(vec_half x)
{
    const __m256i to_high_halves =
        _mm256_setr_epi8(-1, -1, 0, 1, -1, -1, 2, 3, -1, -1, 4, 5, -1, -1, 6, 7, -1, -1, 8, 9, -1,
                         -1, 10, 11, -1, -1, 12, 13, -1, -1, 14, 15);
    return _mm256_castsi256_ps(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(x), to_high_halves));
}

AK_INLINE vec_half vec_to_bf16(vec x)
{
    const __m256i bits = _mm256_castps_si256(x);
    const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    const __m256i rounded =
        _mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(0x7FFF)), odd);
    const __m256i quiet = _mm256_or_si256(bits, _mm256_set1_epi32(0x00400000));
    const __m256i is_nan = _mm256_castps_si256(_mm256_cmp_ps(x, x, _CMP_UNORD_Q));
    const __m256i halves = _mm256_srli_epi32(_mm256_blendv_epi8(rounded, quiet, is_nan), 16);
    return _mm_packus_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
}

AK_INLINE vec vec_set_f16(const uint16_t *p) { return vec_from_f16(_mm_set1_epi16((int16_t)*p)); }

AK_INLINE vec vec_load_i8(const int8_t *p)
{
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)p)));
}

AK_INLINE vec vec_decode_q8(const int8_t *codes, int64_t index, vec scale)
{
    return _mm256_mul_ps(vec_load_i8(codes + 8 * index), scale);
}

AK_INLINE vec vec_decode_q4(const uint8_t *codes, int64_t index, vec scale)
{
    const __m256i bytes =
        _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)(codes + index % 2 * 8)));
    const __m256i nibbles =
        index < 2 ? _mm256_and_si256(bytes, _mm256_set1_epi32(15)) : _mm256_srli_epi32(bytes, 4);
    return _mm256_fmadd_ps(_mm256_cvtepi32_ps(nibbles), scale,
                           _mm256_mul_ps(scale, vec_set(-8.0F)));
}

AK_INLINE vec vec_add(vec a, vec b) { return _mm256_add_ps(a, b); }
AK_INLINE vec vec_sub(vec a, vec b) { return _mm256_sub_ps(a, b); }
AK_INLINE vec vec_mul(vec a, vec b) { return _mm256_mul_ps(a, b); }
AK_INLINE vec vec_div(vec a, vec b) { return _mm256_div_ps(a, b); }
AK_INLINE vec vec_fma(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
AK_INLINE vec vec_fnma(vec a, vec b, vec c) { return _mm256_fnmadd_ps(a, b, c); }
AK_INLINE vec vec_fma_exact(vec a, vec b, vec c) { return vec_fma(a, b, c); }
AK_INLINE vec vec_abs(vec x) { return _mm256_andnot_ps(vec_set(-0.0F), x); }
AK_INLINE vec vec_max(vec a, vec b) { return _mm256_max_ps(a, b); }
AK_INLINE vec vec_min(vec a, vec b) { return _mm256_min_ps(a, b); }

AK_INLINE vec vec_copysign(vec magnitude, vec sign)
{
    return _mm256_or_ps(vec_abs(magnitude), _mm256_and_ps(vec_set(-0.0F), sign));
}

AK_INLINE vec vec_shift_to_exponent(vec x)
{
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(x), 23));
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

AK_INLINE vec_mask vec_lt(vec a, vec b) { return _mm256_cmp_ps(a, b, _CMP_LT_OQ); }
AK_INLINE vec_mask vec_le(vec a, vec b) { return _mm256_cmp_ps(a, b, _CMP_LE_OQ); }
AK_INLINE vec_mask vec_eq(vec a, vec b) { return _mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
AK_INLINE vec_mask vec_mask_and(vec_mask a, vec_mask b) { return _mm256_and_ps(a, b); }
AK_INLINE bool vec_mask_all(vec_mask mask) { return _mm256_movemask_ps(mask) == 0xFF; }
AK_INLINE vec vec_select(vec_mask mask, vec if_true, vec if_false)
{
    return _mm256_blendv_ps(if_false, if_true, mask);
}

AK_INLINE vec vec_swap_lanes(vec x, int64_t distance)
{
    if (distance == 4)
        return _mm256_permute2f128_ps(x, x, 1);
    return distance == 2 ? _mm256_shuffle_ps(x, x, 0x4E) : _mm256_shuffle_ps(x, x, 0xB1);
}

/* VHADDPS by its parts, which are faster than the microcoded instruction on Zen. */
AK_INLINE vec add_pairs(vec a, vec b)
{
    return vec_add(_mm256_shuffle_ps(a, b, 0x88), _mm256_shuffle_ps(a, b, 0xDD));
}

AK_INLINE void vec_store_sums8(float *sums, const vec x[8])
{
    const vec low = add_pairs(add_pairs(x[0], x[1]), add_pairs(x[2], x[3]));
    const vec high = add_pairs(add_pairs(x[4], x[5]), add_pairs(x[6], x[7]));
    vec_store(sums,
              vec_add(_mm256_blend_ps(low, high, 0xF0), _mm256_permute2f128_ps(low, high, 0x21)));
}

AK_INLINE void vec_transpose(vec rows[VEC_LANES])
{
    vec pairs[8];
    vec quads[8];
    AK_UNROLLED_FOR (i, 4) {
        pairs[2 * i] = _mm256_unpacklo_ps(rows[2 * i], rows[2 * i + 1]);
        pairs[2 * i + 1] = _mm256_unpackhi_ps(rows[2 * i], rows[2 * i + 1]);
    }
    AK_UNROLLED_FOR (i, 4) {
        const int64_t first = i / 2 * 4 + i % 2;
        quads[2 * i] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0x44);
        quads[2 * i + 1] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0xEE);
    }
    AK_UNROLLED_FOR (i, 4) {
        rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}

AK_INLINE void vec_zip(vec pair[2])
{
    const vec low = _mm256_unpacklo_ps(pair[0], pair[1]);
    const vec high = _mm256_unpackhi_ps(pair[0], pair[1]);
    pair[0] = _mm256_permute2f128_ps(low, high, 0x20);
    pair[1] = _mm256_permute2f128_ps(low, high, 0x31);
}

AK_INLINE vec swap_middle_quarters(vec x)
{
    return _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(x), 0xD8));
}

AK_INLINE void vec_unzip(vec pair[2])
{
    const vec even = _mm256_shuffle_ps(pair[0], pair[1], 0x88);
    const vec odd = _mm256_shuffle_ps(pair[0], pair[1], 0xDD);
    pair[0] = swap_middle_quarters(even);
    pair[1] = swap_middle_quarters(odd);
}

AK_INLINE vec vec_exp2(vec x) { return Sleef_exp2f8_u35avx2(x); }
AK_INLINE vec vec_tanh(vec x) { return Sleef_tanhf8_u35avx2(x); }
AK_INLINE vec vec_pow(vec x, vec y) { return Sleef_powf8_u10avx2(x, y); }

#endif
