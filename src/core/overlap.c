/* Two elements meet when sum(stride_i * x_i) = target has a solution with 0 <= x_i <= steps_i. */
#include "core/overlap.h"

#include <stdlib.h>

#include "core/divide.h"

enum { MAX_TERMS = 2 * ATTNKIT_MAX_RANK + 1, SEARCH_STEPS = 4096 };

typedef struct {
    int64_t stride, steps;
} term;

typedef struct {
    int32_t count;
    term terms[MAX_TERMS]; /* by falling stride */
} equation;

static void add_term(equation *e, int64_t stride, int64_t steps)
{
    if (stride == 0 || steps == 0)
        return;
    for (int32_t i = 0; i < e->count; i++)
        if (e->terms[i].stride == stride) {
            e->terms[i].steps += steps;
            return;
        }
    int32_t slot = e->count++;
    for (; slot > 0 && e->terms[slot - 1].stride < stride; slot--)
        e->terms[slot] = e->terms[slot - 1];
    e->terms[slot] = (term){stride, steps};
}

/* The largest sum that the terms from `first` on can make. */
static int64_t reach(const equation *e, int32_t first)
{
    int64_t sum = 0;
    for (int32_t i = first; i < e->count; i++)
        sum += e->terms[i].stride * e->terms[i].steps;
    return sum;
}

/* Nested strides leave one or two candidates per term, so the budget rarely matters. */
// NOLINTNEXTLINE(misc-no-recursion): at most MAX_TERMS deep.
static bool search(const equation *e, int32_t first, int64_t target, int32_t *budget)
{
    if (first == e->count || target < 0)
        return target == 0;
    const term *t = &e->terms[first];
    const int64_t rest = reach(e, first + 1);
    for (int64_t x = ak_min(t->steps, ak_quotient(target, t->stride));
         x >= 0 && target - x * t->stride <= rest && --*budget > 0; x--)
        if (search(e, first + 1, target - x * t->stride, budget))
            return true;
    return false;
}

static bool has_solution(const equation *e, int64_t target)
{
    int32_t budget = SEARCH_STEPS;
    return search(e, 0, target, &budget);
}

static void add_view(equation *e, const attnkit_tensor *t)
{
    for (int32_t axis = 0; axis < t->rank; axis++)
        add_term(e, llabs(t->strides[axis]), ak_axis_elements(t, axis) - 1);
    add_term(e, 1, ak_element_bytes(t->dtype) - 1);
}

bool ak_views_overlap(const ak_footprint *a, const ak_footprint *b)
{
    if (!ak_footprints_meet(a, b))
        return false;
    /* Walk up from a's first byte and down from b's last until they meet. */
    equation e = {0};
    add_view(&e, a->view);
    add_view(&e, b->view);
    return has_solution(&e, (int64_t)(b->last - a->first));
}

/* Whether two elements meet that differ along `axis` and agree along the axes of larger stride. */
static bool axis_collides(const attnkit_tensor *t, int32_t axis)
{
    const int64_t stride = llabs(t->strides[axis]);
    term inner[ATTNKIT_MAX_RANK + 1] = {{1, ak_element_bytes(t->dtype) - 1}};
    int32_t inner_count = 1;
    int64_t inner_reach = inner[0].steps;
    for (int32_t other = 0; other < t->rank; other++) {
        const term candidate = {llabs(t->strides[other]), ak_axis_elements(t, other) - 1};
        if (other != axis && candidate.stride <= stride) {
            inner[inner_count++] = candidate;
            inner_reach += candidate.stride * candidate.steps;
        }
    }
    if (stride > inner_reach)
        return false;
    /* Index differences run from 1 up along `axis`, and from -steps to steps along the rest. */
    equation e = {0};
    add_term(&e, stride, ak_axis_elements(t, axis) - 2);
    for (int32_t i = 0; i < inner_count; i++)
        add_term(&e, inner[i].stride, 2 * inner[i].steps);
    return has_solution(&e, inner_reach - stride);
}

bool ak_overlaps_itself(const ak_footprint *footprint)
{
    if (footprint->is_nested)
        return false;
    const attnkit_tensor *t = footprint->view;
    for (int32_t axis = 0; axis < t->rank; axis++)
        if (ak_axis_elements(t, axis) > 1 && axis_collides(t, axis))
            return true;
    return false;
}

bool ak_same_view(const attnkit_tensor *a, const attnkit_tensor *b)
{
    if (a->data != b->data || a->dtype != b->dtype)
        return false;
    for (int32_t i = a->rank - 1, j = b->rank - 1; i >= 0 || j >= 0; i--, j--) {
        const int64_t size = i >= 0 ? a->shape[i] : 1;
        if (size != (j >= 0 ? b->shape[j] : 1))
            return false;
        if (i >= 0 && j >= 0 && a->strides[i] != b->strides[j])
            return false;
    }
    return true;
}
