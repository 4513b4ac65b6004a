/* Overlap of views, against marking every byte. */
#include "harness/harness.h"

#include "core/operands.h"
#include "core/overlap.h"

enum { BUFFER_BYTES = 8192 };

static _Alignas(8) char buffer[BUFFER_BYTES];
static uint8_t marks[BUFFER_BYTES];

typedef struct {
    const attnkit_tensor *view;
    uint8_t mark, met; /* `met` collects the marks that the view's bytes had already */
} marking;

static void mark_element(const int64_t *index, void *state)
{
    marking *m = state;
    uint8_t *first = marks + (ref_address(m->view, index) - buffer);
    for (size_t i = 0; i < test_element_bytes(m->view->dtype); i++) {
        m->met |= first[i];
        first[i] |= m->mark;
    }
}

static uint8_t mark_view(const attnkit_tensor *view, uint8_t mark)
{
    marking m = {view, mark, 0};
    test_each_element(view, mark_element, &m);
    return m.met;
}

/* Returns whether the two overlap. */
static bool compare_with_marks(attnkit_tensor a, attnkit_tensor b)
{
    memset(marks, 0, sizeof marks);
    const bool itself = mark_view(&a, 1) != 0;
    const bool each_other = mark_view(&b, 2) & 1;
    ak_footprint in_a;
    ak_footprint in_b;
    CHECK_OK(ak_check_memory("a", &a, &in_a));
    CHECK_OK(ak_check_memory("b", &b, &in_b));
    CHECK(ak_overlaps_itself(&in_a) == itself, "a overlaps itself: %d", itself);
    CHECK(ak_views_overlap(&in_a, &in_b) == each_other &&
              ak_views_overlap(&in_b, &in_a) == each_other,
          "a overlaps b: %d", each_other);
    return each_other;
}

static attnkit_tensor arbitrary_view(rng *r)
{
    const attnkit_dtype dtype = RNG_PICK(r, ATTNKIT_BOOL, ATTNKIT_F16, ATTNKIT_F32, ATTNKIT_Q4_0);
    const bool quantised = dtype == ATTNKIT_Q4_0;
    const int64_t unit = quantised ? 2 : attnkit_dtype_bytes(dtype, 1);
    attnkit_tensor t = {.dtype = (int32_t)dtype, .rank = (int32_t)rng_int(r, quantised, 3)};
    t.data = buffer + BUFFER_BYTES / 2 + unit * rng_int(r, -20, 20);
    for (int32_t axis = 0; axis < t.rank; axis++) {
        t.shape[axis] = rng_one_in(r, 30) ? 0 : rng_int(r, 1, 4);
        t.strides[axis] = unit * rng_int(r, -24, 24);
    }
    if (quantised)
        t.shape[t.rank - 1] *= ATTNKIT_QUANT_BLOCK;
    return t;
}

static attnkit_tensor part_of_one_array(rng *r)
{
    attnkit_tensor t = attnkit_tensor_5d(buffer, ATTNKIT_F16, 3, 5, 4, 7, 9);
    for (int32_t axis = 0; axis < t.rank; axis++) {
        const int64_t start = rng_int(r, 0, t.shape[axis] / 2);
        t = attnkit_tensor_slice(t, axis, start, rng_int(r, start + 1, t.shape[axis]));
    }
    return attnkit_tensor_transpose(t, (int32_t)rng_int(r, 0, 4), (int32_t)rng_int(r, 0, 4));
}

TEST(overlap, agrees_with_brute_force)
{
    const int64_t rounds = test_rounds(40000);
    int64_t overlapping = 0;
    for (int64_t round = 0; round < rounds; round++) {
        rng r = rng_for_round(round);
        attnkit_tensor (*const make)(rng *) =
            rng_one_in(&r, 4) ? part_of_one_array : arbitrary_view;
        const attnkit_tensor a = make(&r);
        overlapping += compare_with_marks(a, make(&r));
    }
    CHECK(overlapping >= rounds / 20 && overlapping <= rounds - rounds / 20,
          "the cases are one-sided: %" PRId64 " of %" PRId64 " overlap", overlapping, rounds);
}

static attnkit_status check_pair(attnkit_tensor in, attnkit_tensor out, bool may_be_in_place)
{
    const ak_operand operands[] = {{"in", &in, false, may_be_in_place ? &out : NULL},
                                   {"out", &out, true, NULL}};
    return ak_check_operands(operands, COUNT_OF(operands));
}

TEST(overlap, only_outputs_are_refused_for_it)
{
    const attnkit_tensor whole = attnkit_tensor_2d(buffer, ATTNKIT_F32, 8, 8);
    const attnkit_tensor left = attnkit_tensor_slice(whole, 1, 0, 4);
    const attnkit_tensor right = attnkit_tensor_slice(whole, 1, 4, 8);
    const attnkit_tensor repeated = attnkit_tensor_view(buffer, ATTNKIT_F32, SHAPE(8, 4), AT(0, 4));
    CHECK_OK(check_pair(left, right, false));
    CHECK_OK(check_pair(repeated, right, false));
    CHECK_OK(check_pair(whole, whole, true));
    CHECK_REFUSED(check_pair(whole, whole, false), ATTNKIT_ERROR_OVERLAP, "out: overlaps in");
    CHECK_REFUSED(check_pair(attnkit_tensor_transpose(whole, 0, 1), whole, true),
                  ATTNKIT_ERROR_OVERLAP, "out: overlaps in");
    CHECK_REFUSED(check_pair(right, repeated, false), ATTNKIT_ERROR_OVERLAP,
                  "out: elements overlap each other (byte strides [0,4])");

    /* Packed QKV of many tokens, where the search must not run out. Nothing is dereferenced. */
    const attnkit_tensor packed = attnkit_tensor_4d(buffer, ATTNKIT_F16, 50000, 3, 32, 64);
    const attnkit_tensor q = attnkit_tensor_slice(packed, 1, 0, 1);
    CHECK_OK(check_pair(q, attnkit_tensor_slice(packed, 1, 1, 3), false));
    CHECK_REFUSED(check_pair(q, attnkit_tensor_slice(packed, 0, 49999, 50000), false),
                  ATTNKIT_ERROR_OVERLAP, "out: overlaps in");
}

/* Indices start, start + step and so on of one axis. */
typedef struct {
    int64_t start, step, count;
} progression;

static bool share_an_index(progression a, progression b)
{
    for (int64_t i = 0; i < a.count; i++) {
        const int64_t from_b = a.start + i * a.step - b.start;
        if (from_b >= 0 && from_b % b.step == 0 && from_b / b.step < b.count)
            return true;
    }
    return false;
}

static void take(attnkit_tensor *t, int32_t axis, progression p)
{
    *t = attnkit_tensor_slice(*t, axis, p.start, t->shape[axis]);
    t->shape[axis] = p.count;
    t->strides[axis] *= p.step;
}

/* Far too large to mark, but two slices meet only if they do along every axis. */
TEST(overlap, decides_for_stepped_slices_of_large_arrays)
{
    for (int64_t round = 0; round < test_rounds(4000); round++) {
        rng r = rng_for_round(round);
        const int32_t rank = (int32_t)rng_int(&r, 1, ATTNKIT_MAX_RANK);
        int64_t shape[ATTNKIT_MAX_RANK];
        for (int32_t axis = 0; axis < rank; axis++)
            shape[axis] =
                rng_int(&r, 2, (int64_t)fmin(2e5, pow((double)AK_MAX_EXTENT / 8, 1.0 / rank)));
        attnkit_tensor views[2];
        views[0] = views[1] = attnkit_tensor_view(buffer, ATTNKIT_F32, rank, shape, NULL);
        bool meet = true;
        for (int32_t axis = 0; axis < rank; axis++) {
            progression slices[2];
            for (int i = 0; i < 2; i++) {
                const int64_t start = rng_int(&r, 0, ak_min(shape[axis] - 1, 9));
                const int64_t step = RNG_PICK(&r, 1, 1, 2, 3, 4, 6, 12, 64, 101);
                const int64_t most = ak_ceil_div(shape[axis] - start, step);
                slices[i] = (progression){start, step, rng_int(&r, (most + 1) / 2, most)};
                take(&views[i], axis, slices[i]);
            }
            meet = meet && share_an_index(slices[0], slices[1]);
        }
        const attnkit_tensor out = attnkit_tensor_transpose(views[1], 0, rank - 1);
        if (meet)
            CHECK_REFUSED(check_pair(views[0], out, false), ATTNKIT_ERROR_OVERLAP, "overlaps in");
        else
            CHECK_OK(check_pair(views[0], out, false));
    }
}

TEST(overlap, a_search_that_gives_up_refuses)
{
    attnkit_tensor in = attnkit_tensor_1d(buffer, ATTNKIT_F32, 60000000);
    attnkit_tensor out = in;
    take(&in, 0, (progression){0, 5003, 11000});
    take(&out, 0, (progression){517900, 4999, 11000});
    CHECK_REFUSED(check_pair(in, out, false), ATTNKIT_ERROR_OVERLAP, "out: overlaps in");
    if (sizeof(void *) == 4)
        return;

    /* These share only their first byte, which the search comes to last. */
    in = attnkit_tensor_view(buffer, ATTNKIT_BOOL, SHAPE(90000), AT(100003));
    out = attnkit_tensor_view(buffer, ATTNKIT_BOOL, SHAPE(90000), AT(100019));
    CHECK_REFUSED(check_pair(in, out, false), ATTNKIT_ERROR_OVERLAP,
                  "out: may overlap in, with strides too irregular to tell quickly; write to a "
                  "separate contiguous buffer");
    out = attnkit_tensor_view(buffer, ATTNKIT_BOOL, SHAPE(200000, 200000), AT(100003, 100019));
    CHECK(check_pair((attnkit_tensor){0}, out, false) == ATTNKIT_ERROR_OVERLAP,
          "an output that overlaps itself is accepted");
}
