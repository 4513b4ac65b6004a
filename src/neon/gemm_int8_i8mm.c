#include "neon/sdot.h"

/* 8 sums and their totals: a second pair of rows would send those to L1. Rows that decode in
 * registers would not repay pairing up the columns, and use SDOT. */
enum { STRIP_ROWS = 2, PANEL_VECS = 4, DECODING_ROWS = 2 };
#define TOTALS_IN_REGISTERS true

#include "generic/gemm/int8_runs.h"

/* SMMLA takes two rows and two columns of eight codes each, and gives their 2 x 2 sums. */
#define HAS_SUM_TILE

/* Two quads' places hold eight codes of the first two columns, then of the last two. */
AK_INLINE words expanded_codes(const run_operands *r, int64_t quad)
{
    const words first = codes_at(r, quad / 2 * 2, 0);
    const words second = codes_at(r, quad / 2 * 2 + 1, 0);
    return quad % 2 ? vzip2q_u32(first, second) : vzip1q_u32(first, second);
}

/* The lower halves of both, or the upper ones. */
AK_INLINE words join_halves(words x, words y, bool upper)
{
    const uint64x2_t left = vreinterpretq_u64_u32(x);
    const uint64x2_t right = vreinterpretq_u64_u32(y);
    return vreinterpretq_u32_u64(upper ? vzip2q_u64(left, right) : vzip1q_u64(left, right));
}

/* A single row is paired with itself. */
AK_INLINE void sum_tile(const run_operands *r, int64_t rows, dot_sums sums[][PANEL_VECS])
{
    const words seeds =
        join_halves(words_set(*row_seed(r, 0)), words_set(*row_seed(r, rows - 1)), false);
    words squares[PANEL_VECS][2];
    AK_UNROLLED_FOR (v, PANEL_VECS)
        squares[v][0] = squares[v][1] = seeds;
    AK_UNROLLED_FOR (step, row_of(r->packed.f).run / 8) {
        const words two_rows =
            join_halves(words_load(row_codes(r, 0) + step / 2 * 16),
                        words_load(row_codes(r, rows - 1) + step / 2 * 16), step % 2);
        AK_UNROLLED_FOR (v, PANEL_VECS)
            AK_UNROLLED_FOR (half, 2)
                ASM_IN_ORDER("smmla %0.4s, %1.16b, %2.16b"
                             : "+w"(squares[v][half])
                             : "w"(two_rows), "w"(codes_at(r, 2 * step + half, v)));
    }
    AK_UNROLLED_FOR (i, rows)
        AK_UNROLLED_FOR (v, PANEL_VECS)
            sums[i][v] = vreinterpretq_s32_u32(join_halves(squares[v][0], squares[v][1], i));
}

#include "generic/gemm/int8_floats.h"

const ak_gemm_kernel ak_gemm_int8_i8mm = {
    {"gemm/neon/int8-i8mm", ATTNKIT_CPU_DOTPROD | ATTNKIT_CPU_I8MM, AK_PRECISION_INT8},
    GEMM_INT8_KERNEL};
const ak_gemm_kernel ak_gemm_int8_floats_i8mm = {
    {"gemm/neon/int8-floats-i8mm", ATTNKIT_CPU_DOTPROD | ATTNKIT_CPU_I8MM, AK_PRECISION_INT8},
    GEMM_INT8_FLOATS_KERNEL};
