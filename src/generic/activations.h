/* Activations on vectors. They are inline and make no calls, so a loop keeps its registers.
 *
 * Each takes any f32: NaN gives NaN, and an infinity gives the function's limit. The polynomials
 * are minimax fits over the stated range. docs/gemm.md has the measured errors. */
#ifndef AK_GENERIC_ACTIVATIONS_H
#define AK_GENERIC_ACTIVATIONS_H

#include "core/dtype.h"

/* Coefficients run from the constant term up. */
AK_INLINE vec vec_polynomial(vec x, const float *coefficients, int64_t count)
{
    vec sum = vec_set(coefficients[count - 1]);
    AK_UNROLLED_FOR (i, count - 1)
        sum = vec_fma(sum, x, vec_set(coefficients[count - 2 - i]));
    return sum;
}

/* e^x; 0 below -86.99, where it is under 2^-125.5. */
AK_INLINE vec vec_exp(vec x)
{
    /* 2 e^r for |r| <= ln(2) / 2. It is scaled by 2^(n-1), since 2^128 is no float. */
    static const float twice_exp[] = {2.0F,          2.0F,          0.99999988F,   0.333328604F,
                                      0.0833360106F, 0.0167483781F, 0.00276872726F};
    const vec shift = vec_set(AK_INTEGER_BIAS + 126.0F);
    x = vec_min(vec_set(89.0F), vec_max(vec_set(-87.5F), x));
    const vec shifted = vec_fma(x, vec_set(1.44269504F), shift);
    const vec n = vec_sub(shifted, shift);
    /* ln(2) in two parts, the first so short that its product with n is exact. */
    const vec r = vec_fnma(n, vec_set(-2.12194440e-4F), vec_fnma(n, vec_set(0.693359375F), x));
    return vec_mul(vec_polynomial(r, twice_exp, AK_COUNT_OF(twice_exp)),
                   vec_shift_to_exponent(shifted));
}

/* 2^x for x <= 0; 0 below -126.5. */
AK_INLINE vec exp2_of_negative(vec x)
{
    static const float near_zero[] = {1.0F,          0.693147004F,   0.240222424F,
                                      0.0555073358F, 0.00967152044F, 0.00132647494F};
    const vec shift = vec_set(AK_INTEGER_BIAS + 127.0F);
    x = vec_max(vec_set(-127.0F), x);
    const vec shifted = vec_add(x, shift);
    const vec r = vec_sub(x, vec_sub(shifted, shift));
    return vec_mul(vec_polynomial(r, near_zero, AK_COUNT_OF(near_zero)),
                   vec_shift_to_exponent(shifted));
}

AK_INLINE vec vec_relu(vec x) { return vec_max(vec_zero(), x); }

AK_INLINE vec one_plus_exp_of_minus(vec x)
{
    return vec_add(vec_set(1.0F), vec_exp(vec_sub(vec_zero(), x)));
}

AK_INLINE vec vec_sigmoid(vec x) { return vec_div(vec_set(1.0F), one_plus_exp_of_minus(x)); }

/* x * sigmoid(gate), for a gate <= x wherever x < -100. The bound keeps -inf / inf out. */
AK_INLINE vec times_sigmoid(vec x, vec gate)
{
    return vec_div(vec_max(vec_set(-100.0F), x), one_plus_exp_of_minus(gate));
}

AK_INLINE vec vec_silu(vec x) { return times_sigmoid(x, x); }

/* (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u. */
AK_INLINE vec vec_gelu_tanh(vec x)
{
    const vec slope = vec_fma(vec_mul(x, x), vec_set(0.0713548163F), vec_set(1.59576912F));
    return times_sigmoid(x, vec_mul(x, slope));
}

/* relu(x) - |x| Q(|x|), where Q is the upper tail of the normal distribution. */
AK_INLINE vec vec_gelu(vec x)
{
    /* log2 Q(t) on [0, 6.5]. Beyond that it keeps falling, so that Q is 0 at the bound on t. */
    static const float log2_tail[] = {-1.0F,           -1.15110791F,    -0.459177256F,
                                      -0.0526100211F,  0.00725226896F,  -0.000297239661F,
                                      -1.14269678e-4F, 2.32391521e-05F, -1.41465409e-06F};
    const vec t = vec_min(vec_set(12.0F), vec_abs(x));
    const vec tail = exp2_of_negative(vec_polynomial(t, log2_tail, AK_COUNT_OF(log2_tail)));
    return vec_fnma(t, tail, vec_relu(x));
}

AK_INLINE vec vec_erf(vec x)
{
    /* erf(t) / t as a function of t^2 on [0, 0.9], and log2 erfc(t) on [0.9, 4]. */
    static const float slope[] = {1.12837911F,   -0.376125246F,  0.112821408F,
                                  -0.026778901F, 0.00501194969F, -0.000609029026F};
    static const float log2_erfc[] = {-0.000680330966F, -1.62511003F,  -0.922508597F,
                                      -0.146858066F,    0.0304620061F, -0.00395683013F,
                                      0.000235199303F};
    const vec t = vec_min(vec_set(4.0F), vec_abs(x));
    const vec small = vec_mul(t, vec_polynomial(vec_mul(t, t), slope, AK_COUNT_OF(slope)));
    const vec erfc = exp2_of_negative(vec_polynomial(t, log2_erfc, AK_COUNT_OF(log2_erfc)));
    const vec large = vec_sub(vec_set(1.0F), erfc);
    return vec_copysign(vec_select(vec_lt(t, vec_set(0.9F)), small, large), x);
}

/* relu(x) + ln(1 + e), with e = e^-|x|. */
AK_INLINE vec vec_softplus(vec x)
{
    /* ln(1 + e) / e on [0, 1]. */
    static const float slope[] = {1.0F,          -0.499999315F,  0.33330512F,  -0.249585852F,
                                  0.196953863F,  -0.153553501F,  0.106804714F, -0.0576635562F,
                                  0.0202040821F, -0.00331835449F};
    const vec e = vec_exp(vec_sub(vec_zero(), vec_abs(x)));
    return vec_fma(e, vec_polynomial(e, slope, AK_COUNT_OF(slope)), vec_relu(x));
}

/* ARMv7 has no rounding instruction. From 2^23 up, every float is an integer already. */
AK_INLINE vec vec_floor(vec x)
{
    const vec whole = vec_set(0x1p23F);
    const vec nearest = vec_copysign(vec_sub(vec_add(vec_abs(x), whole), whole), x);
    const vec below = vec_select(vec_lt(x, nearest), vec_sub(nearest, vec_set(1.0F)), nearest);
    return vec_select(vec_lt(vec_abs(x), whole), below, x);
}

#endif
