/* Whether views share bytes. All views here have passed ak_check_memory.
 *
 * The general question is NP-hard, so the search is bounded, and may end undecided. It decides
 * for slices and permutations of one array, unless they step by thousands along one axis. */
#ifndef AK_CORE_OVERLAP_H
#define AK_CORE_OVERLAP_H

#include "core/tensor.h"

/* False settles that two views are disjoint, as it does for most. */
static inline bool ak_footprints_meet(const ak_footprint *a, const ak_footprint *b)
{
    return a->first <= b->last && b->first <= a->last;
}

typedef enum { AK_DISJOINT, AK_OVERLAPPING, AK_UNDECIDED } ak_overlap;

ak_overlap ak_views_overlap(const ak_footprint *a, const ak_footprint *b);
ak_overlap ak_overlaps_itself(const ak_footprint *footprint);

/* The same elements at the same indices. Leading axes of size 1 do not count. */
bool ak_same_view(const attnkit_tensor *a, const attnkit_tensor *b);

#endif
