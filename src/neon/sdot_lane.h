/* generic/attention/codes.h's dot_lane with SDOT. */
#ifndef AK_NEON_SDOT_LANE_H
#define AK_NEON_SDOT_LANE_H

#include "neon/codes.h"
#include "neon/dot_signed.h"
#include "neon/tile_fma.h"

#include "generic/attention/codes.h"

#define SDOT_BY_LANE(lane)                                                                         \
    ASM_IN_ORDER("sdot %0.4s, %1.16b, %2.4b[" #lane "]" : "+w"(sums) : "w"(lanes), "w"(quad))

AK_INLINE words dot_lane(words sums, words lanes, vec_quad quad, int64_t lane, dot_role role)
{
    (void)role;
    switch (lane) { // NOLINT(bugprone-branch-clone): the instructions differ
    case 0: SDOT_BY_LANE(0); break;
    case 1: SDOT_BY_LANE(1); break;
    case 2: SDOT_BY_LANE(2); break;
    default: SDOT_BY_LANE(3); break;
    }
    return sums;
}

#endif
