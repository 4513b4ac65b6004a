/* SMMLA takes two words each of two rows and of two keys or columns, and gives their 2 x 2 sums.
 * Thin panels would not repay pairing up their keys, and stay with SDOT. */
#include "neon/sdot_lane.h"

/* 16 sums, 8 vectors of rows and 4 of keys. */
enum { WIDE_ROWS = 4, WIDE_VECS = 4, MIN_ROUNDING_ROWS = 13 };
#define UNSIGNED_KEYS false
#define UNSIGNED_WEIGHTS true
#define HAS_CODE_TILE

#include "generic/attention/code_tile.h"
#include "generic/attention/int8_codes.h"

/* Two words' places hold both words of a vector's first two rows, then of its last two. */
AK_INLINE void arrange_words(float *x, int64_t count, int64_t width)
{
    for (const float *end = x + count * width; x < end; x += 2 * width)
        for (int64_t row = 0; row < width; row += VEC_LANES) {
            vec pair[2] = {vec_load(x + row), vec_load(x + width + row)};
            vec_zip(pair);
            vec_store(x + row, pair[0]);
            vec_store(x + width + row, pair[1]);
        }
}

/* others[i] has the tile's keys or columns 2i and 2i + 1. Their sums with a vector's first two rows
 * gather at 2i, and with its last two at 2i + 1. */
AK_INLINE void add_squares(code_tile *sums, int64_t vecs, const float *rows, const vec *others,
                           dot_role role)
{
    vec lanes[2][WIDE_VECS];
    load_vecs(lanes[0], rows, vecs);
    load_vecs(lanes[1], rows + vecs * VEC_LANES, vecs);
    AK_UNROLLED_FOR (i, tile_height(vecs))
        AK_UNROLLED_FOR (v, vecs) {
            words *sum = &sums->at[i][v];
            if (role == WIDE_QK) // NOLINT(bugprone-branch-clone): the instructions differ
                ASM_IN_ORDER("smmla %0.4s, %1.16b, %2.16b"
                             : "+w"(*sum)
                             : "w"(lanes[i % 2][v]), "w"(others[i / 2]));
            else
                ASM_IN_ORDER("usmmla %0.4s, %1.16b, %2.16b"
                             : "+w"(*sum)
                             : "w"(lanes[i % 2][v]), "w"(others[i / 2]));
        }
}

AK_INLINE void add_key_words(code_tile *sums, int64_t vecs, const float *queries, const float *keys,
                             int64_t pitch)
{
    vec pairs[2][TALLEST_TILE / 2];
    AK_UNROLLED_FOR (i, tile_height(vecs) / 2) {
        const uint64x2_t even = (uint64x2_t)tile_load(keys + 2 * i * pitch);
        const uint64x2_t odd = (uint64x2_t)tile_load(keys + (2 * i + 1) * pitch);
        pairs[0][i] = (vec)vzip1q_u64(even, odd);
        pairs[1][i] = (vec)vzip2q_u64(even, odd);
    }
    AK_UNROLLED_FOR (half, 2)
        add_squares(sums, vecs, queries + 2 * half * vecs * VEC_LANES, pairs[half], WIDE_QK);
}

AK_INLINE void add_value_words(code_tile *sums, int64_t vecs, const float *weights,
                               const float *values, int64_t pitch)
{
    vec pairs[TALLEST_TILE / 2];
    AK_UNROLLED_FOR (i, tile_height(vecs) / 4) {
        pairs[2 * i] = tile_load(values + 4 * i);
        pairs[2 * i + 1] = tile_load(values + pitch + 4 * i);
        vec_zip(pairs + 2 * i);
    }
    add_squares(sums, vecs, weights, pairs, WIDE_PV);
}

AK_INLINE void order_sums(code_tile *sums, int64_t vecs)
{
    AK_UNROLLED_FOR (i, tile_height(vecs) / 2)
        AK_UNROLLED_FOR (v, vecs) {
            const words first = sums->at[2 * i][v];
            sums->at[2 * i][v] = vuzp1q_u32(first, sums->at[2 * i + 1][v]);
            sums->at[2 * i + 1][v] = vuzp2q_u32(first, sums->at[2 * i + 1][v]);
        }
}

#include "generic/attention/wide_codes.h"

const ak_attention_products ak_attention_int8_wide_i8mm = {
    {"attention/neon/int8-wide-i8mm", ATTNKIT_CPU_DOTPROD | ATTNKIT_CPU_I8MM, AK_PRECISION_INT8},
    WIDE_CODES_PRODUCTS};
