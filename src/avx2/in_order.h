/* Integer operations that stay as they are written, for vectors of any x86 width. A compiler is
 * free to regroup C's additions, and then spills the products that it holds back. It would also
 * keep each constant in a register, of which a tile has none to spare. */
#ifndef AK_AVX2_IN_ORDER_H
#define AK_AVX2_IN_ORDER_H

#include "generic/words.h"

AK_INLINE words add_halves(words sums, words x)
{
    __asm__ volatile("vpaddw %1, %0, %0" : "+v"(sums) : "v"(x));
    return sums;
}

AK_INLINE words add_words(words sums, words x)
{
    __asm__ volatile("vpaddd %1, %0, %0" : "+v"(sums) : "v"(x));
    return sums;
}

/* The sum of each lane's signed halves. A memory operand would keep GCC from dropping the dead
 * stores around it, so constants go by address. */
AK_INLINE words widen_halves(words x)
{
    static const _Alignas(words) uint32_t ones[] = {[0 ... VEC_LANES - 1] = 0x10001};
    __asm__ volatile("vpmaddwd (%1), %0, %0" : "+v"(x) : "r"(ones));
    return x;
}

AK_INLINE words add_integer_bias(words x)
{
    static const _Alignas(words) uint32_t bias[] = {[0 ... VEC_LANES - 1] = AK_INTEGER_BIAS_BITS};
    __asm__ volatile("vpaddd (%1), %0, %0" : "+v"(x) : "r"(bias));
    return x;
}

#endif
