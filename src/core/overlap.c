/* Two elements meet when sum(stride_i * x_i) = target has a solution with 0 <= x_i <= steps_i. */
#include "core/overlap.h"

#include <stdlib.h>

#include "core/divide.h"

enum { MAX_TERMS = 2 * ATTNKIT_MAX_RANK + 1, SEARCH_STEPS = 16384 };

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

/* The terms from `first` up to `end`. */
typedef struct {
    const term *first, *end;
} span;

/* The largest sum that they can make. */
static int64_t reach(span s)
{
    int64_t sum = 0;
    for (const term *t = s.first; t < s.end; t++)
        sum += t->stride * t->steps;
    return sum;
}

/* The terms before `tail` make only multiples of `unit`. Those from `low` to `high` leave a rest
 * that is within reach of the others. */
typedef struct {
    const term *tail;
    int64_t unit, low, high;
} cut;

static cut cut_at(span s, const term *tail, int64_t unit, int64_t target)
{
    const int64_t least = ak_max(target - reach((span){tail, s.end}), 0);
    const int64_t most = ak_min(target, reach((span){s.first, tail}));
    return (cut){tail, unit, ak_quotient(least + unit - 1, unit), ak_quotient(most, unit)};
}

/* Between two axes of one array, a cut leaves at most two sums to try, whatever the slices' steps.
 */
static cut best_cut(span s, int64_t target)
{
    int64_t unit = s.first->stride;
    cut best = cut_at(s, s.first + 1, unit, target);
    for (const term *tail = s.first + 2; tail <= s.end && best.high - best.low >= 2; tail++) {
        unit = ak_gcd(unit, tail[-1].stride);
        const cut next = cut_at(s, tail, unit, target);
        /* A cut after the last term splits nothing, but may show that no sum fits. */
        if (next.high - next.low < (tail < s.end ? best.high - best.low : 0))
            best = next;
    }
    return best;
}

/* Whether the terms make `target` >= 0. False too if the budget runs out. */
// NOLINTNEXTLINE(misc-no-recursion): at most MAX_TERMS deep.
static bool search(span s, int64_t target, int32_t *budget)
{
    if (s.first == s.end)
        return target == 0;
    const cut c = best_cut(s, target);
    for (int64_t units = c.high; units >= c.low && --*budget > 0; units--)
        if ((c.tail == s.first + 1 || search((span){s.first, c.tail}, units * c.unit, budget)) &&
            search((span){c.tail, s.end}, target - units * c.unit, budget))
            return true;
    return false;
}

static ak_overlap solve(const equation *e, int64_t target)
{
    int32_t budget = SEARCH_STEPS;
    if (search((span){e->terms, e->terms + e->count}, target, &budget))
        return AK_OVERLAPPING;
    return budget > 0 ? AK_DISJOINT : AK_UNDECIDED;
}

static void add_view(equation *e, const attnkit_tensor *t)
{
    for (int32_t axis = 0; axis < t->rank; axis++)
        add_term(e, llabs(t->strides[axis]), ak_axis_elements(t, axis) - 1);
    add_term(e, 1, ak_element_bytes(t->dtype) - 1);
}

ak_overlap ak_views_overlap(const ak_footprint *a, const ak_footprint *b)
{
    if (!ak_footprints_meet(a, b))
        return AK_DISJOINT;
    /* Walk up from a's first byte and down from b's last until they meet. */
    equation e = {0};
    add_view(&e, a->view);
    add_view(&e, b->view);
    return solve(&e, (int64_t)(b->last - a->first));
}

/* Whether two elements meet that differ along `axis` and agree along the axes of larger stride. */
static ak_overlap axis_collides(const attnkit_tensor *t, int32_t axis)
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
        return AK_DISJOINT;
    /* Index differences run from 1 up along `axis`, and from -steps to steps along the rest. */
    equation e = {0};
    add_term(&e, stride, ak_axis_elements(t, axis) - 2);
    for (int32_t i = 0; i < inner_count; i++)
        add_term(&e, inner[i].stride, 2 * inner[i].steps);
    return solve(&e, inner_reach - stride);
}

ak_overlap ak_overlaps_itself(const ak_footprint *footprint)
{
    const attnkit_tensor *t = footprint->view;
    ak_overlap found = AK_DISJOINT;
    for (int32_t axis = 0; !footprint->is_nested && found == AK_DISJOINT && axis < t->rank; axis++)
        if (ak_axis_elements(t, axis) > 1)
            found = axis_collides(t, axis);
    return found;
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
