/* Integer additions that stay where they are written, for vectors of any x86 width. A compiler is
 * free to regroup C's, and then spills the products that it holds back. */
#ifndef AK_AVX2_ADD_IN_ORDER_H
#define AK_AVX2_ADD_IN_ORDER_H

#include "core/base.h"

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

#endif
