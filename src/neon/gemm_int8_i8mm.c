#include "neon/sdot.h"

/* 16 sums. A tall tile repays pairing up the columns. Few rows gain nothing, and use SDOT. */
enum { STRIP_ROWS = 8, PANEL_VECS = 2, DECODING_ROWS = 2 };

#include "generic/gemm/int8_runs.h"

/* SMMLA takes two rows and two columns of eight codes each, and gives their 2 x 2 sums. */
#define HAS_SUM_TILE
AK_INLINE void sum_tile(const run_operands *r, int64_t rows, dot_sums sums[][PANEL_VECS])
{
    int32x4_t squares[STRIP_ROWS / 2][2 * PANEL_VECS];
    AK_UNROLLED_FOR (i, rows / 2)
        AK_UNROLLED_FOR (j, 2 * PANEL_VECS)
            squares[i][j] = vreinterpretq_s32_u32(vcombine_u32(
                vld1_dup_u32(row_seed(r, 2 * i)), vld1_dup_u32(row_seed(r, 2 * i + 1))));
    AK_UNROLLED_FOR (step, row_of(r->packed.f).run / 8) {
        words columns[2 * PANEL_VECS];
        AK_UNROLLED_FOR (v, PANEL_VECS) {
            columns[2 * v] = vzip1q_u32(codes_at(r, 2 * step, v), codes_at(r, 2 * step + 1, v));
            columns[2 * v + 1] = vzip2q_u32(codes_at(r, 2 * step, v), codes_at(r, 2 * step + 1, v));
        }
        AK_UNROLLED_FOR (i, rows / 2) {
            const int8x16_t two_rows =
                vcombine_s8(vld1_s8((const int8_t *)row_codes(r, 2 * i) + 8 * step),
                            vld1_s8((const int8_t *)row_codes(r, 2 * i + 1) + 8 * step));
            AK_UNROLLED_FOR (j, 2 * PANEL_VECS)
                __asm__ volatile("smmla %0.4s, %1.16b, %2.16b"
                                 : "+w"(squares[i][j])
                                 : "w"(two_rows), "w"(columns[j]));
        }
    }
    AK_UNROLLED_FOR (i, rows / 2)
        AK_UNROLLED_FOR (v, PANEL_VECS) {
            const int32x4_t left = squares[i][2 * v];
            const int32x4_t right = squares[i][2 * v + 1];
            sums[2 * i][v] = vcombine_s32(vget_low_s32(left), vget_low_s32(right));
            sums[2 * i + 1][v] = vcombine_s32(vget_high_s32(left), vget_high_s32(right));
        }
    sum_rows(r, rows / 2 * 2, rows, PANEL_VECS, sums);
}

#include "generic/gemm/int8.h"

const ak_gemm_kernel ak_gemm_int8_i8mm = {
    {"gemm/neon/int8-i8mm", AK_CPU_DOTPROD | AK_CPU_I8MM, AK_PRECISION_INT8}, GEMM_INT8_KERNEL};
