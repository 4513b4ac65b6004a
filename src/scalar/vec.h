/* The vector operations that shared kernel bodies use, here with one lane.
 *
 * This file is also the contract: every ISA's vec.h defines the same names with the same meaning.
 * No load or store needs more than element alignment. */
#ifndef AK_SCALAR_VEC_H
#define AK_SCALAR_VEC_H

#include <math.h>

#include "core/dtype.h"

#define VEC_LANES INT64_C(1)

typedef float vec;
typedef bool vec_mask;     /* a truth value per lane */
typedef uint16_t vec_half; /* a 16-bit value per lane */

/* Memory. The partial forms touch only the first `count` lanes, 1 to VEC_LANES, and load zeros
 * into the rest. */

AK_INLINE vec vec_zero(void) { return 0.0F; }
AK_INLINE vec vec_set(float x) { return x; }
AK_INLINE vec vec_load(const float *p) { return *p; }
AK_INLINE void vec_store(float *p, vec x) { *p = x; }
AK_INLINE vec_half vec_half_load(const uint16_t *p) { return *p; }
AK_INLINE void vec_half_store(uint16_t *p, vec_half x) { *p = x; }

AK_INLINE vec vec_load_partial(const float *p, int64_t count) { return count ? *p : 0.0F; }
AK_INLINE vec_half vec_half_load_partial(const uint16_t *p, int64_t count)
{
    return count ? *p : 0;
}

AK_INLINE void vec_store_partial(float *p, vec x, int64_t count)
{
    if (count)
        *p = x;
}

AK_INLINE void vec_half_store_partial(uint16_t *p, vec_half x, int64_t count)
{
    if (count)
        *p = x;
}

/* Conversions, with the bits of those in core/dtype.h. */

AK_INLINE vec vec_from_f16(vec_half x) { return ak_f16_to_float(x); }
AK_INLINE vec vec_from_bf16(vec_half x) { return ak_bf16_to_float(x); }
AK_INLINE vec_half vec_to_f16(vec x) { return ak_float_to_f16(x); }
AK_INLINE vec_half vec_to_bf16(vec x) { return ak_float_to_bf16(x); }

/* The f16 at `p`, in every lane. */
AK_INLINE vec vec_set_f16(const uint16_t *p) { return ak_f16_to_float(*p); }

/* A signed byte per lane. */
AK_INLINE vec vec_load_i8(const int8_t *p) { return (float)*p; }

/* The index-th vector of the 32 values that a quantised block's codes stand for. `index` is a
 * constant, and `scale` is the same in every lane. */
AK_INLINE vec vec_decode_q8(const int8_t *codes, int64_t index, vec scale)
{
    return (float)codes[index] * scale;
}

AK_INLINE vec vec_decode_q4(const uint8_t *codes, int64_t index, vec scale)
{
    return (float)((index < 16 ? codes[index] & 15 : codes[index - 16] >> 4) - 8) * scale;
}

/* Arithmetic. Each rounds once, except the scalar multiply-adds: baseline x86 has no FMA. */

AK_INLINE vec vec_add(vec a, vec b) { return a + b; }
AK_INLINE vec vec_sub(vec a, vec b) { return a - b; }
AK_INLINE vec vec_mul(vec a, vec b) { return a * b; }
AK_INLINE vec vec_div(vec a, vec b) { return a / b; }
AK_INLINE vec vec_fma(vec a, vec b, vec c) { return c + a * b; }
AK_INLINE vec vec_fnma(vec a, vec b, vec c) { return c - a * b; }
AK_INLINE vec vec_abs(vec x) { return fabsf(x); }
AK_INLINE vec vec_copysign(vec magnitude, vec sign) { return copysignf(magnitude, sign); }

/* Shifts each lane's bits left by 23, so that its lowest nine become the sign and the exponent. */
AK_INLINE vec vec_shift_to_exponent(vec x) { return ak_bits_float(ak_float_bits(x) << 23); }

/* A NaN in `b` always gives NaN. A NaN in `a` gives NaN or `b`, depending on the ISA. */
AK_INLINE vec vec_max(vec a, vec b) { return a > b ? a : b; }
AK_INLINE vec vec_min(vec a, vec b) { return a < b ? a : b; }

/* vec_fma whose product is not rounded, on this ISA too. */
AK_INLINE vec vec_fma_exact(vec a, vec b, vec c) { return (float)((double)a * b + c); }

/* vec_fma with the result held to c's register, for tiles with none to spare. */
AK_INLINE vec vec_accumulate(vec a, vec b, vec c) { return vec_fma(a, b, c); }

/* Four adjacent floats, each to multiply a whole vector: c + a * quad[lane], for a constant lane.
 * NEON holds them in one register; x86 broadcasts each from memory as it is used. */
typedef const float *vec_quad;
AK_INLINE vec_quad vec_quad_load(const float *p) { return p; }
AK_INLINE vec vec_accumulate_lane(vec a, vec_quad quad, int64_t lane, vec c)
{
    return vec_accumulate(a, quad[lane], c);
}

/* Holds x in its register up to here, and emits nothing. Where an FMA is an operand's last use, GCC
 * tends to move the sum into that operand's register, and later back. */
AK_INLINE void vec_keep(vec x) { (void)x; }

/* Comparisons are false for NaN. */

AK_INLINE vec_mask vec_lt(vec a, vec b) { return a < b; }
AK_INLINE vec_mask vec_le(vec a, vec b) { return a <= b; }
AK_INLINE vec_mask vec_eq(vec a, vec b) { return a == b; }
AK_INLINE vec_mask vec_mask_and(vec_mask a, vec_mask b) { return a && b; }
AK_INLINE bool vec_mask_all(vec_mask mask) { return mask; }
AK_INLINE vec vec_select(vec_mask mask, vec if_true, vec if_false)
{
    return mask ? if_true : if_false;
}

/* Across lanes. */

/* Lane i becomes lane i ^ distance, for a constant power of two below VEC_LANES. */
AK_INLINE vec vec_swap_lanes(vec x, int64_t distance)
{
    (void)distance;
    return x;
}

/* sums[i] = the sum of x[i]'s lanes, added in the same order for each i. */
AK_INLINE void vec_store_sums8(float *sums, const vec x[8])
{
    AK_UNROLLED_FOR (i, 8)
        sums[i] = x[i];
}

/* Transposes a square of VEC_LANES vectors in place, keeping every bit. */
AK_INLINE void vec_transpose(vec rows[VEC_LANES]) // NOLINT(readability-non-const-parameter)
{
    (void)rows;
}

/* Turns the a's and the b's into a0 b0 a1 b1 ..., the first half and then the second, and back. */
AK_INLINE void vec_zip(const vec pair[2]) { (void)pair; }
AK_INLINE void vec_unzip(const vec pair[2]) { (void)pair; }

/* From SLEEF (libm here), within 3.5 ulp. They are calls, which spill every vector register. */

AK_INLINE vec vec_exp2(vec x) { return exp2f(x); }
AK_INLINE vec vec_tanh(vec x) { return tanhf(x); }
AK_INLINE vec vec_pow(vec x, vec y) { return powf(x, y); }

#endif
