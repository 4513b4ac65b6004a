/* Rounding rows of `a` to 8 bits, with an f32 scale for each octet. */
#ifndef AK_GENERIC_GEMM_INT8_ROWS_H
#define AK_GENERIC_GEMM_INT8_ROWS_H

#include "generic/gemm/formats.h"

#define OCTET_VECS (OCTET / VEC_LANES)

/* A slice of a row. A value is scale * code, and a code is -127 to 127. */
typedef struct {
    char codes[AK_GEMM_SLICE];
    struct {
        float scale;       /* NaN, for some octet, if the slice is not finite */
        float sum;         /* of the codes, to meet the weights' mins */
        uint32_t seeds[2]; /* dot_seed of each run */
    } octets[AK_GEMM_SLICE / OCTET];
} rounded_row;

/* The sums of 16 codes, each raised by 128, by their place in a quad: the first two places in the
 * lower half, the last two in the upper. */
AK_INLINE uint32_t sum_by_pairs(const char *codes)
{
    const uint64_t even = UINT64_C(0x00FF00FF00FF00FF);
    uint64_t sum = 0;
    AK_UNROLLED_FOR (i, 2) {
        uint64_t bytes;
        memcpy(&bytes, codes + 8 * i, sizeof bytes);
        bytes ^= UINT64_C(0x8080808080808080);
        sum += (bytes & even) + (bytes >> 8 & even);
    }
    return (uint32_t)(sum + (sum >> 32));
}

AK_INLINE void sum_codes(format f, rounded_row *to, int64_t octets)
{
    const int32_t run = (int32_t)row_of(f).run;
    for (int64_t i = 0; i < octets; i++)
        AK_UNROLLED_FOR (j, OCTET / run) {
            const char *codes = to->codes + i * OCTET + j * run;
            const uint32_t sums = sum_by_pairs(codes) + (run > 16 ? sum_by_pairs(codes + 16) : 0);
            const int32_t first = (int32_t)(sums & 0xFFFF) - 64 * run;
            const int32_t last = (int32_t)(sums >> 16) - 64 * run;
            to->octets[i].seeds[j] = dot_seed(row_of(f).bits, first, last);
            to->octets[i].sum = (float)(first + last);
        }
}

/* Keeps each scale and its inverse normal. */
#define SMALLEST_INT8_PEAK 0x1p-118F

/* Leaves the seeds and sums to sum_codes. */
__attribute__((noinline)) static void round_octets(rounded_row *to, const float *row,
                                                   int64_t octets)
{
    vec poison = vec_zero(); /* becomes NaN at a value that is not finite */
    for (int64_t i = 0; i < octets; i++) {
        vec x[OCTET_VECS];
        vec largest = vec_set(SMALLEST_INT8_PEAK);
        vec zeros = vec_zero();
        AK_UNROLLED_FOR (v, OCTET_VECS) {
            x[v] = vec_load(row + i * OCTET + v * VEC_LANES);
            largest = vec_max(largest, vec_abs(x[v]));
            zeros = vec_fma(x[v], vec_zero(), zeros);
        }
        poison = vec_add(poison, zeros);
        const float scale = vec_first(vec_spread_max(largest)) * (1.0F / 127);
        const vec inverse = vec_set(1 / scale);
        words codes[OCTET_VECS];
        AK_UNROLLED_FOR (v, OCTET_VECS)
            codes[v] = vec_as_words(vec_fma(x[v], inverse, vec_set(AK_INTEGER_BIAS)));
        words_store_low_bytes(to->codes + i * OCTET, codes);
        to->octets[i].scale = scale;
    }
    to->octets[0].scale += vec_first(vec_spread_sum(poison));
}

static void round_to_int8(char *to, const float *row, int64_t depth, int32_t dtype)
{
    round_octets((rounded_row *)to, row, depth / OCTET);
    CALL_WITH_FORMAT(dtype, sum_codes, (rounded_row *)to, depth / OCTET)
}

#endif
