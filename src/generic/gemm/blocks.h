/* Moving quantised weights between the caller's rows of blocks and the packed blocks of
 * generic/gemm/formats.h. Weights that are read in place take the same way, a part at a time. */
#ifndef AK_GENERIC_GEMM_BLOCKS_H
#define AK_GENERIC_GEMM_BLOCKS_H

#include "generic/gemm/formats.h"
#include "generic/gemm/lookahead.h"
#include "generic/gemm/plain.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): each is one more term of an expression.
#define FITS(dtype, name, values, bytes, alignment, uses, unused)                                  \
    &&((values) == 1 || ((bytes)*OCTET <= 36 * (values) && (bytes) <= AK_MAX_BLOCK_VALUES))
_Static_assert(1 AK_DTYPES(FITS, ), "a format has outgrown the room for its blocks");

/* Bytes in a panel's packed slice of the widest format, ROUNDED, which has 9 bits a value. */
#define MOST_BLOCK_BYTES(depth) ((depth) / OCTET * 36 * PANEL_WIDTH)

/* More rows decode into L1. */
#define DECODED_NEAR_ROWS INT64_C(2)

/* One block of a vector's columns, which are `pitch` apart. The pointers are opaque, or GCC would
 * work out every address before the loops, and keep them on the stack. */
AK_INLINE void pack_lanes(format f, char *to, int64_t column, const char *from, int64_t pitch)
{
    const format_row row = row_of(f);
    char *own_words = ak_opaque(to + word_offset(0, column));
    AK_UNROLLED_FOR (i, (words_in(f) + 3) / 4) {
        const int64_t first = ak_min(4 * i, words_in(f) - 4); /* the last overlaps its neighbour */
        words quartet[4];
        words_load_quartets(quartet, from + row.words_at + 4 * first, pitch);
        AK_UNROLLED_FOR (j, 4)
            if (first + j >= 4 * i)
                words_store(own_words + word_offset(first + j, 0),
                            reorder_word(f, first + j, quartet[j], false));
    }
    char *own_halves = ak_opaque(to + 2 * column);
    AK_UNROLLED_FOR (j, VEC_LANES) {
        if (j % 4 == 0)
            from = ak_opaque((char *)from + (j ? 4 * pitch : 0));
        AK_UNROLLED_FOR (half, row.halves)
            memcpy(own_halves + half_offset(f, half, j),
                   from + j % 4 * pitch + row.halves_at + 2 * half, 2);
    }
}

AK_INLINE void pack_slice(format f, char *to, const ak_gemm_source *plain, lookahead *ahead)
{
    char padded[VEC_LANES][AK_MAX_BLOCK_VALUES];
    const int64_t size = ak_element_bytes(f);
    for (int64_t column = 0; column < PANEL_WIDTH; column += VEC_LANES) {
        const int64_t count = ak_clamp(plain->width - column, 0, VEC_LANES);
        const bool is_whole = count == VEC_LANES;
        if (!is_whole)
            memset(padded, 0, sizeof padded);
        for (int64_t block = 0; block < ak_elements(f, plain->depth); block++) {
            for (int64_t j = 0; !is_whole && j < count; j++)
                memcpy(padded[j], element_at(plain, block, column + j), (size_t)size);
            look_ahead(ahead, octets_in(f));
            pack_lanes(f, to + block * packed_block_bytes(f), column,
                       is_whole ? element_at(plain, block, column) : padded[0],
                       is_whole ? plain->n_stride : (int64_t)sizeof padded[0]);
        }
    }
}

__attribute__((noinline)) static void pack_any_slice(char *to, const ak_gemm_source *plain,
                                                     lookahead *ahead)
{
    CALL_WITH_FORMAT(plain->dtype, pack_slice, to, plain, ahead)
}

static void pack_blocks(const ak_gemm_source *packed, const ak_gemm_source *plain)
{
    pack_any_slice(packed->data, plain, &(lookahead){0});
}

static void unpack_blocks(const ak_gemm_source *packed, const ak_gemm_source *plain)
{
    const format f = (format)packed->dtype;
    const format_row row = row_of(f);
    for (int64_t block = 0; block < ak_elements(f, plain->depth); block++)
        for (int64_t column = 0; column < plain->width; column += VEC_LANES) {
            const lanes l = {f, packed->data + block * packed_block_bytes(f), column};
            const int64_t count = ak_min(VEC_LANES, plain->width - column);
            for (int64_t word = 0; word < words_in(f); word++) {
                const words x = reorder_word(f, word, word_at(l, word), true);
                for (int64_t j = 0; j < count; j++)
                    memcpy(element_at(plain, block, column + j) + row.words_at + 4 * word,
                           (const char *)&x + 4 * j, 4);
            }
            for (int64_t half = 0; half < row.halves; half++)
                for (int64_t j = 0; j < count; j++)
                    memcpy(element_at(plain, block, column + j) + row.halves_at + 2 * half,
                           l.block + half_offset(f, half, column + j), 2);
        }
}

static ak_gemm_layout lay_out_blocks(int32_t dtype, int64_t depth)
{
    const int64_t size = ak_element_bytes(dtype);
    return (ak_gemm_layout){ak_elements(dtype, depth) * size,
                            ak_elements(dtype, AK_GEMM_SLICE) * size * PANEL_WIDTH};
}

/* Starts on a product: returns its packed blocks, which are at the start of its scratch unless they
 * were packed before, and plans `steps` of look_ahead for the rest of the work. */
AK_INLINE const char *open_blocks(const ak_gemm_product *p, int64_t steps, lookahead *ahead)
{
    const int64_t packing = p->b.is_packed ? 0 : PANEL_VECS * p->b.depth / OCTET;
    *ahead = plan_lookahead(p, steps + packing, DECODED_NEAR_ROWS, lay_out_blocks);
    if (p->b.is_packed)
        return p->b.data;
    pack_any_slice(p->scratch, &p->b, ahead);
    return p->scratch;
}

/* The product's scratch that open_blocks leaves free: room for an f32 panel. */
AK_INLINE char *scratch_past_blocks(const ak_gemm_product *p)
{
    return p->scratch + ak_round_up(MOST_BLOCK_BYTES(p->b.depth), AK_CACHE_LINE);
}

#define GEMM_BLOCK_LAYOUT .layout = lay_out_blocks, .pack = pack_blocks, .unpack = unpack_blocks

#endif
