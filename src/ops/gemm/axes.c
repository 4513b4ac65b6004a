/* Sorting a GEMM's axes into batch and rows, and finding addresses along them. */
#include "core/operands.h"
#include "ops/gemm/matrix.h"
#include "ops/gemm/problem.h"

enum { ROW_AXIS = ATTNKIT_MAX_RANK - 2 };

/* Up to this many columns, a tall product runs as its transpose, which is a thin one. */
enum { FEW_COLUMNS = 12 };
/* The same, where the transpose runs as long dot products. */
enum {
    FEW_DOT_COLUMNS = AK_GEMM_MOST_DOT_ROWS,
    LONG_DOT = FEW_DOT_COLUMNS * AK_GEMM_DEPTH_PER_DOT_ROW
};

typedef struct {
    int32_t count;
    attnkit_tensor *views[AK_MAX_OPERANDS];
} view_list;

/* Swaps the last two axes. */
static void transpose(attnkit_tensor *t)
{
    int64_t *shape = t->shape + t->rank - 2;
    int64_t *strides = t->strides + t->rank - 2;
    const int64_t size = shape[0];
    const int64_t stride = strides[0];
    shape[0] = shape[1];
    strides[0] = strides[1];
    shape[1] = size;
    strides[1] = stride;
}

/* Adds leading axes of size 1 up to the full rank, so that all views line up. */
static void add_view(view_list *list, attnkit_tensor *t)
{
    if (!ak_present(t))
        return;
    const int32_t added = ATTNKIT_MAX_RANK - t->rank;
    for (int32_t axis = ATTNKIT_MAX_RANK - 1; axis >= 0; axis--) {
        t->shape[axis] = axis < added ? 1 : t->shape[axis - added];
        t->strides[axis] = axis < added ? 0 : t->strides[axis - added];
    }
    t->rank = ATTNKIT_MAX_RANK;
    list->views[list->count++] = t;
}

/* The index takes over b's first axis, and gets a last one, to line up with `out`. */
static void add_index(ak_gemm_problem *p, view_list *list)
{
    attnkit_tensor *index = &p->b_index;
    p->expert_stride = p->b.strides[ROW_AXIS - 1];
    p->b.strides[ROW_AXIS - 1] = 0;
    index->shape[index->rank] = 1;
    index->strides[index->rank++] = 0;
    add_view(list, index);
}

/* out' = b' @ a' */
static void transpose_problem(ak_gemm_problem *p, const view_list *list)
{
    for (int32_t i = 0; i < list->count; i++)
        transpose(list->views[i]);
    const attnkit_tensor a = p->a;
    p->a = p->b;
    p->b = a;
    p->packed = NULL;
}

/* Packed weights play the part of `a` only where that leaves every bit as it was. */
static bool is_better_transposed(const ak_gemm_problem *p)
{
    const int64_t columns = p->out.shape[AK_GEMM_LAST];
    if (p->out.shape[ROW_AXIS] <= 4 * columns || ak_is_quantised(p->b.dtype) ||
        ak_present(&p->b_index))
        return false;
    const bool is_dense = p->a.strides[AK_GEMM_LAST] == ak_element_bytes(p->a.dtype);
    if (p->packed)
        return p->kernel->is_symmetric && is_dense;
    const bool has_long_dots = is_dense && p->a.shape[AK_GEMM_LAST] >= LONG_DOT;
    return columns <= (has_long_dots ? FEW_DOT_COLUMNS : FEW_COLUMNS);
}

static bool steps_evenly(const view_list *list, int32_t outer, int32_t inner, int64_t inner_size)
{
    for (int32_t i = 0; i < list->count; i++) {
        const int64_t *strides = list->views[i]->strides;
        if (strides[outer] != strides[inner] * inner_size)
            return false;
    }
    return true;
}

/* Appends the batch axes or the row axes, merging those that every view walks as one. `sources`
 * gets the axis whose stride each has. Returns the product of their sizes. */
static int64_t gather_axes(ak_gemm_problem *p, const view_list *list, bool batch, int32_t *sources)
{
    ak_gemm_axes *axes = &p->axes;
    const int32_t first = axes->rank;
    int64_t product = 1;
    for (int32_t axis = 0; axis <= ROW_AXIS; axis++) {
        const int64_t size = p->out.shape[axis];
        if (size == 1 || (p->b.strides[axis] != 0) != batch)
            continue;
        if (axes->rank == first || !steps_evenly(list, sources[axes->rank - 1], axis, size))
            axes->shape[axes->rank++] = 1;
        axes->shape[axes->rank - 1] *= size;
        sources[axes->rank - 1] = axis;
        product *= size;
    }
    return product;
}

void ak_gemm_arrange(ak_gemm_problem *p)
{
    if (p->transpose_a)
        transpose(&p->a);
    if (p->transpose_b)
        transpose(&p->b);
    /* As in BLAS, a factor of 0 leaves out what it scales, whatever that holds. */
    if (p->beta == 0)
        p->bias.dtype = ATTNKIT_NONE;
    view_list list;
    list.count = 0;
    add_view(&list, &p->a);
    add_view(&list, &p->b);
    add_view(&list, &p->out);
    add_view(&list, &p->bias);
    if (ak_present(&p->b_index))
        add_index(p, &list);
    for (int32_t i = 0; i < p->step_count; i++)
        add_view(&list, &p->steps[i].tensor);

    if (is_better_transposed(p))
        transpose_problem(p, &list);
    p->matrix = ak_gemm_source_of(&p->b, false);
    p->matrix.is_packed = p->packed;
    if (p->alpha == 0)
        p->matrix.depth = 0;
    p->b.strides[ROW_AXIS] = 0;

    int32_t sources[ATTNKIT_MAX_RANK - 1] = {0};
    p->axes.rank = 0;
    p->batches = gather_axes(p, &list, true, sources);
    p->axes.batch_rank = p->axes.rank;
    p->rows = gather_axes(p, &list, false, sources);
    if (p->axes.rank == p->axes.batch_rank) {
        sources[p->axes.rank] = ROW_AXIS;
        p->axes.shape[p->axes.rank++] = 1;
    }
    for (int32_t i = 0; i < list.count; i++) {
        int64_t *strides = list.views[i]->strides;
        if (p->axes.rank == 1) { /* the copy would wait for the stores just made */
            strides[0] = strides[sources[0]];
            continue;
        }
        int64_t given[ATTNKIT_MAX_RANK];
        memcpy(given, strides, sizeof given);
        for (int32_t axis = 0; axis < p->axes.rank; axis++)
            strides[axis] = given[sources[axis]];
    }
}

/* The offset of position `index`, in row-major order, along the axes from `first` up to `end`. */
static int64_t offset_along(const ak_gemm_axes *axes, const attnkit_tensor *t, int32_t first,
                            int32_t end, int64_t index)
{
    int64_t offset = 0;
    for (int32_t axis = end - 1; axis > first; axis--) {
        const int64_t outer = ak_quotient(index, axes->shape[axis]);
        offset += (index - outer * axes->shape[axis]) * t->strides[axis];
        index = outer;
    }
    return offset + index * t->strides[first];
}

int64_t ak_gemm_matrix_offset(const ak_gemm_axes *axes, const attnkit_tensor *t, int64_t batch)
{
    return offset_along(axes, t, 0, axes->batch_rank, batch);
}

/* Apart, so that the usual case does not save its registers. */
__attribute__((noinline)) static void list_rows_of_many_axes(char **rows, const ak_gemm_axes *axes,
                                                             const attnkit_tensor *t, int64_t batch,
                                                             int64_t first, int64_t count,
                                                             int64_t last)
{
    char *matrix =
        (char *)t->data + ak_gemm_matrix_offset(axes, t, batch) + last * t->strides[AK_GEMM_LAST];
    const int64_t run = axes->shape[axes->rank - 1];
    const int64_t stride = t->strides[axes->rank - 1];
    for (int64_t i = 0; i < count;) {
        const int64_t row = first + i;
        const int64_t end = ak_min(count, i + run - (row < run ? row : row % run));
        int64_t offset = offset_along(axes, t, axes->batch_rank, axes->rank, row);
        for (; i < end; i++, offset += stride)
            rows[i] = matrix + offset;
    }
}

void ak_gemm_list_rows(char **rows, const ak_gemm_axes *axes, const attnkit_tensor *t,
                       int64_t batch, int64_t first, int64_t count, int64_t last)
{
    if (axes->batch_rank > 1 || axes->rank > axes->batch_rank + 1) {
        list_rows_of_many_axes(rows, axes, t, batch, first, count, last);
        return;
    }
    const int64_t stride = t->strides[axes->batch_rank];
    char *row = (char *)t->data + batch * t->strides[0] + last * t->strides[AK_GEMM_LAST];
    for (int64_t i = 0; i < count; i++)
        rows[i] = row + (first + i) * stride;
}

void ak_gemm_list_picks(char **rows, const ak_gemm_axes *axes, const attnkit_tensor *t,
                        const ak_gemm_pick *picks, int64_t first, int64_t count, int64_t last)
{
    char *column = (char *)t->data + last * t->strides[AK_GEMM_LAST];
    for (int64_t i = 0; i < count; i++)
        rows[i] = column + offset_along(axes, t, 0, axes->rank, first + picks[i].row);
}
