/* bf16 products for wide panels, with the register tile of the integer ones. They have no scales to
 * find or to apply. A word holds two bf16 values, and sums are f32:
 *   queries  words [key words][width]
 *   keys     a row of words for each key
 *   values   words [key / 2][column]
 * A block's room holds VEC_LANES rows as f32 on their way in, then its words. */
#include "avx512/codes.h"

/* 24 sums from 11 loads. */
enum { WIDE_ROWS = 8, WIDE_VECS = 3, MIN_ROUNDING_ROWS = 17 };

#include "generic/attention/codes.h"

AK_INLINE words dot_lane(words sums, words lanes, vec_quad quad, int64_t lane, dot_role role)
{
    (void)role;
    const unaligned_word *word = (const unaligned_word *)quad + lane;
    __asm__ volatile("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(lanes), "v"(words_set(*word)));
    return sums;
}

#include "generic/attention/code_tile.h"
#include "generic/attention/totals.h"

/* Words that QK multiplies in a row of `size`. It takes them four at a time. */
AK_INLINE int64_t key_words(int64_t size) { return ak_ceil_div(size, 8) * 4; }

AK_INLINE words join_halves(__m256i low, __m256i high)
{
    return (words)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

/* VCVTNE2PS2BF16 would do, but Bochs 3.0 gets its upper half wrong, and so could not test it. */
AK_INLINE words round_in_a_row(vec first, vec second)
{
    return join_halves((__m256i)_mm512_cvtneps_pbh(first), (__m256i)_mm512_cvtneps_pbh(second));
}

/* Word i of the result holds halves i and 16 + i. */
AK_INLINE words pair_up(words x)
{
    const words lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (words)_mm512_permutexvar_epi16((__m512i)(lanes * 0x10001 + 0x100000), (__m512i)x);
}

/* No finite value may round to infinity, which a weight of 0 would not silence. Infinity gives NaN.
 */
AK_INLINE vec limit(vec x)
{
    enum { LEAST_MAGNITUDE_WITH_FIRST_SIGN = 2 };
    return vec_fma(
        x, vec_zero(),
        _mm512_maskz_range_ps(0xFFFF, x, vec_set(0x1.FEp127F), LEAST_MAGNITUDE_WITH_FIRST_SIGN));
}

/* The next 32 values of a row that has `left` more, and is padded with zeros. */
AK_INLINE words round_row_step(const float *row, int64_t left, vec scale)
{
    const vec second = left > VEC_LANES ? vec_load(row + VEC_LANES) : vec_zero();
    return round_in_a_row(vec_mul(vec_load(row), scale), vec_mul(second, scale));
}

static void round_queries(const ak_panel *panel, const float *rows, int64_t pitch, float scale)
{
    const int64_t width = panel->width;
    const int64_t size = panel->key_size;
    float *queries = panel->queries;
    for (int64_t row = 0; row < width; row += VEC_LANES)
        for (int64_t d = 0; d < size; d += CODE_STEP) {
            vec square[VEC_LANES];
            AK_UNROLLED_FOR (i, VEC_LANES)
                square[i] = words_as_vec(
                    round_row_step(rows + (row + i) * pitch + d, size - d, vec_set(scale)));
            vec_transpose(square);
            AK_UNROLLED_FOR (i, VEC_LANES)
                vec_store(queries + (d / 2 + i) * width + row, square[i]);
        }
}

AK_INLINE bool is_dense_bf16(const ak_row_format *format)
{
    return format->dtype == ATTNKIT_BF16 && ak_row_format_is_dense(format);
}

/* The next 32 values of a bf16 row that has `left` more, and then zeros. */
AK_INLINE __m512i load_row_step(const char *row, int64_t left)
{
    return _mm512_maskz_loadu_epi16((__mmask32)((UINT64_C(1) << ak_min(left, CODE_STEP)) - 1), row);
}

/* Sets `data` to the room after the staged rows. `pitch` counts words. */
AK_INLINE char *place_words(ak_kv_block *block, int64_t pitch)
{
    char *first = (char *)((float *)block->room + VEC_LANES * ak_spread_pitch(block->format.width));
    block->data = first;
    block->pitch = pitch;
    return first;
}

static bool borrow_keys(ak_kv_block *block, const char *first, int64_t stride)
{
    enum { L1_BYTES = 32 << 10 };
    if (!is_dense_bf16(&block->format) || block->format.width % 8 != 0 || stride <= 0 ||
        stride % 4 != 0 || ak_size_mul(stride, block->count) > L1_BYTES)
        return false;
    block->data = first;
    block->pitch = stride / 4;
    return true;
}

static void round_keys(ak_kv_block *block)
{
    const int64_t size = block->format.width;
    const int64_t count = block->count;
    const int64_t pitch = ak_spread_pitch(size);
    char *to = place_words(block, ak_ceil_div(size, CODE_STEP) * VEC_LANES);
    if (is_dense_bf16(&block->format)) {
        for (int64_t key = 0; key < count; key++)
            for (int64_t d = 0; d < size; d += CODE_STEP, to += WORDS_BYTES)
                words_store(to, (words)load_row_step(block->rows[key] + 2 * d, size - d));
        return;
    }
    for (int64_t key = 0; key < count; key += VEC_LANES) {
        const float *rows = stage_rows(block, key);
        for (int64_t i = 0; i < ak_min(count - key, VEC_LANES); i++)
            for (int64_t d = 0; d < size; d += CODE_STEP, to += WORDS_BYTES)
                words_store(to, round_row_step(rows + i * pitch + d, size - d, vec_set(1)));
    }
}

/* Sums are rounded, so which keys share a word must not depend on where a block starts. Slots count
 * halves of words, from the even key at or before the block's first. */
AK_INLINE int64_t slot_of(const ak_kv_block *block, int64_t key)
{
    return block->first_key % 2 + key;
}

/* Makes a row of words from two rows of values. A row that is null counts as zeros. */
AK_INLINE void pair_bf16_rows(char *to, const char *first, const char *second, int64_t size)
{
    for (int64_t column = 0; column < size; column += VEC_LANES) {
        const int64_t left = ak_min(size - column, VEC_LANES);
        const vec_half low =
            first ? vec_half_load_partial((const uint16_t *)(first + 2 * column), left)
                  : _mm256_setzero_si256();
        const vec_half high =
            second ? vec_half_load_partial((const uint16_t *)(second + 2 * column), left)
                   : _mm256_setzero_si256();
        words_store(to + 4 * column, pair_up(join_halves(low, high)));
    }
}

AK_INLINE void pair_f32_rows(char *to, const float *first, const float *second, int64_t size)
{
    for (int64_t column = 0; column < size; column += VEC_LANES) {
        const vec low = first ? limit(vec_load(first + column)) : vec_zero();
        const vec high = second ? limit(vec_load(second + column)) : vec_zero();
        words_store(to + 4 * column, pair_up(round_in_a_row(low, high)));
    }
}

static void round_values(ak_kv_block *block)
{
    const int64_t size = block->format.width;
    const int64_t count = block->count;
    const int64_t lone = slot_of(block, 0);
    const int64_t pitch = ak_spread_pitch(size);
    char *to = place_words(block, pitch);
    if (is_dense_bf16(&block->format)) {
        for (int64_t key = -lone; key < count; key += 2, to += 4 * pitch)
            pair_bf16_rows(to, key >= 0 ? block->rows[key] : NULL,
                           key + 1 < count ? block->rows[key + 1] : NULL, size);
    } else {
        if (lone) {
            pair_f32_rows(to, NULL, stage_rows(block, 0), size);
            to += 4 * pitch;
        }
        for (int64_t first = lone; first < count; first += VEC_LANES) {
            const float *row = stage_rows(block, first);
            const int64_t end = ak_min(count, first + VEC_LANES);
            for (int64_t key = first; key < end; key += 2, row += 2 * pitch, to += 4 * pitch)
                pair_f32_rows(to, row, key + 1 < end ? row + pitch : NULL, size);
        }
    }
    memset(to, 0, (size_t)(4 * pitch)); /* PV takes two rows of words at a time */
}

static void erase_half_words(ak_kv_block *block, int64_t key)
{
    const int64_t slot = slot_of(block, key);
    char *word = place_words(block, block->pitch) + slot / 2 * block->pitch * 4;
    for (int64_t column = 0; column < block->format.width; column++)
        memset(word + 4 * column + slot % 2 * 2, 0, 2);
}

AK_INLINE void clear_sums(code_tile *sums, int64_t vecs)
{
    AK_UNROLLED_FOR (i, tile_height(vecs))
        AK_UNROLLED_FOR (v, vecs)
            sums->at[i][v] = words_set(0);
}

AK_INLINE void score_as(int64_t vecs, const ak_panel *panel, const ak_score_tile *tile,
                        const ak_kv_operand *keys)
{
    const int64_t width = vecs * VEC_LANES;
    const int64_t height = tile_height(vecs);
    const int64_t lines = ak_prefetch_share(keys->upcoming_lines, ak_ceil_div(tile->keys, height));
    const int64_t pitch = keys->block->pitch;
    const float *first = (const float *)keys->block->data + keys->first * pitch;
    const float *end = (const float *)panel->queries + key_words(panel->key_size) * width;
    for (int64_t key = 0; key < tile->keys; key += height) {
        const float *rows = first + key * pitch;
        const float *queries = panel->queries;
        code_tile sums;
        ak_prefetch_some(keys->upcoming, lines);
        clear_sums(&sums, vecs);
        do {
            add_key_words(&sums, vecs, queries, rows, pitch);
            rows += 4;
        } while ((queries += 4 * width) < end);

        float *scores = ak_opaque(tile->scores + key * width);
        AK_UNROLLED_FOR (i, height)
            AK_UNROLLED_FOR (v, vecs)
                vec_store(scores + i * width + v * VEC_LANES, words_as_vec(sums.at[i][v]));
    }
}

/* Rounds two words of weights, for the keys from `key` on. Some may lie outside the tile. */
AK_INLINE void round_weights(int64_t vecs, float *to, const ak_score_tile *tile, int64_t key)
{
    static const float zeros[WIDE_WIDTH];
    const int64_t width = vecs * VEC_LANES;
    AK_UNROLLED_FOR (word, 2) {
        const float *pair[2];
        AK_UNROLLED_FOR (i, 2) {
            const int64_t at = key + 2 * word + i;
            pair[i] = (uint64_t)at < (uint64_t)tile->keys ? tile->scores + at * width : zeros;
        }
        AK_UNROLLED_FOR (v, vecs)
            words_store((char *)(to + word * width + v * VEC_LANES),
                        pair_up(round_in_a_row(vec_load(pair[0] + v * VEC_LANES),
                                               vec_load(pair[1] + v * VEC_LANES))));
    }
}

/* Adds to the totals of one tile of columns. The first tile `rounds` the weights, a step ahead of
 * their use, on the pipes that its products leave idle. */
AK_INLINE void accumulate_columns(int64_t vecs, float *totals, float *weights, const float *rows,
                                  int64_t pitch, ak_score_tile tile, int64_t key,
                                  const float *rescale, bool rounds)
{
    const int64_t width = vecs * VEC_LANES;
    code_tile sums;
    if (rounds)
        round_weights(vecs, weights, &tile, key);
    clear_sums(&sums, vecs);
    do {
        key += 4;
        if (rounds)
            round_weights(vecs, weights + 2 * width, &tile, key);
        add_value_words(&sums, vecs, weights, rows, pitch);
        weights += 2 * width;
        rows += 2 * pitch;
    } while (key < tile.keys);

    totals = ak_opaque(totals);
    AK_UNROLLED_FOR (v, vecs) {
        const vec shrink = vec_load(rescale + v * VEC_LANES);
        AK_UNROLLED_FOR (i, tile_height(vecs)) {
            float *total = totals + i * width + v * VEC_LANES;
            vec_store(total, vec_fma(vec_load(total), shrink, words_as_vec(sums.at[i][v])));
        }
    }
}

AK_INLINE void accumulate_as(int64_t vecs, const ak_panel *panel, const ak_score_tile *tile,
                             const ak_kv_operand *values, const float *rescale)
{
    const int64_t height = tile_height(vecs);
    const int64_t lines =
        ak_prefetch_share(values->upcoming_lines, ak_ceil_div(panel->value_size, height));
    const int64_t pitch = values->block->pitch;
    const int64_t slot = slot_of(values->block, values->first);
    const float *rows = (const float *)values->block->data + slot / 2 * pitch;
    _Alignas(AK_CACHE_LINE) float weights[(AK_KEY_BLOCK / 2 + 2) * WIDE_WIDTH];

    ak_prefetch_some(values->upcoming, lines);
    accumulate_columns(vecs, panel->totals, weights, rows, pitch, *tile, -(slot % 2), rescale,
                       true);
    for (int64_t column = height; column < panel->value_size; column += height) {
        ak_prefetch_some(values->upcoming, lines);
        accumulate_columns(vecs, panel->totals + column * vecs * VEC_LANES, weights, rows + column,
                           pitch, *tile, -(slot % 2), rescale, false);
    }
}

static void score(const ak_panel *panel, const ak_score_tile *tile, const ak_kv_operand *keys)
{
    WITH_PANEL_VECS(score_as, panel, tile, keys);
}

static void accumulate(const ak_panel *panel, const ak_score_tile *tile,
                       const ak_kv_operand *values, const float *rescale)
{
    WITH_PANEL_VECS(accumulate_as, panel, tile, values, rescale);
}

/* VDPBF16PS is as fast as VPDPWSSD on AMD, and half as fast on Intel. */
static bool suits(const ak_attention_shape *shape)
{
    const bool beats_int16 = shape->cpu.is_amd || !(shape->cpu.features & ATTNKIT_CPU_AVX512_VNNI);
    return beats_int16 && wide_codes_suit(shape);
}

const ak_attention_products ak_attention_bf16_wide_avx512_bf16 = {
    {"attention/avx512/bf16-wide-avx512_bf16", ATTNKIT_CPU_AVX512_BF16, AK_PRECISION_BF16},
    .suits = suits,
    .width = WIDE_WIDTH,
    .block_keys = AK_KEY_BLOCK,
    .panel_start = wide_panel_start,
    .pack_queries = round_queries,
    .keys = {borrow_keys, round_keys},
    .values.pack = round_values,
    .erase_value = erase_half_words,
    .score = score,
    .accumulate = accumulate,
    .totals = &totals_by_column};
