/* The bodies of core/norm_kernels.h. An ISA with stores that bypass the caches includes its
 * stream_as.h first. */
#ifndef AK_GENERIC_NORM_H
#define AK_GENERIC_NORM_H

#include "core/norm_kernels.h"
#include "generic/reduce.h"
#include "generic/storage.h"

/* Vectors in a step of either pass: enough sums to hide the FMA's latency, and enough work to repay
 * the step's branches. */
#define STEP_VECS INT64_C(4)
#define STEP_COLUMNS (STEP_VECS * VEC_LANES)

typedef enum { SQUARES_ALONE, BOTH_SUMS, BOTH_IN_FRAME } measures;

AK_INLINE void add_deviations(measures kind, vec *sum, vec *squares, vec x, vec unit, vec offset)
{
    const vec deviation = kind == BOTH_IN_FRAME ? vec_fma(x, unit, offset) : x;
    *squares = vec_fma(deviation, deviation, *squares);
    if (kind != SQUARES_ALONE)
        *sum = vec_add(*sum, deviation);
}

AK_INLINE float total_of(const vec x[STEP_VECS])
{
    return vec_first(vec_spread_sum(vec_add(vec_add(x[0], x[1]), vec_add(x[2], x[3]))));
}

/* `x` in the first `count` lanes, and zeros after them. */
AK_INLINE vec in_first_lanes(vec x, int64_t count)
{
    float lanes[VEC_LANES];
    vec_store(lanes, x);
    return vec_load_partial(lanes, count);
}

AK_INLINE void measure_piece(int32_t dtype, measures kind, ak_norm_sums *totals, const char *x,
                             ak_norm_frame frame, int64_t columns)
{
    const vec unit = vec_set(frame.unit);
    const vec offset = vec_set(-frame.centre);
    vec sums[STEP_VECS];
    vec squares[STEP_VECS];
    AK_UNROLLED_FOR (i, STEP_VECS)
        sums[i] = squares[i] = vec_zero();
    int64_t column = 0;
    for (; column + STEP_COLUMNS <= columns; column += STEP_COLUMNS)
        AK_UNROLLED_FOR (i, STEP_VECS)
            add_deviations(kind, &sums[i], &squares[i],
                           vec_load_as(dtype, x, column + i * VEC_LANES), unit, offset);
    for (; column + VEC_LANES <= columns; column += VEC_LANES)
        add_deviations(kind, &sums[0], &squares[0], vec_load_as(dtype, x, column), unit, offset);
    if (column < columns)
        add_deviations(kind, &sums[1], &squares[1],
                       vec_load_partial_as(dtype, x, column, columns - column), unit,
                       in_first_lanes(offset, columns - column));
    totals->squares += total_of(squares);
    if (kind != SQUARES_ALONE)
        totals->sum += total_of(sums);
}

AK_INLINE void measure_as(int32_t dtype, measures kind, ak_norm_sums *sums, ak_grid x,
                          ak_norm_frame frame, int64_t rows, int64_t columns)
{
    for (int64_t row = 0; row < rows; row++)
        for (int64_t first = 0; first < columns; first += AK_NORM_PIECE)
            measure_piece(dtype, kind, &sums[row], ak_grid_at(&x, row, first).data, frame,
                          ak_min(AK_NORM_PIECE, columns - first));
}

AK_INLINE void measure_dtype(int32_t dtype, ak_norm_sums *sums, const ak_grid *x,
                             const ak_norm_frame *frame, bool needs_sum, int64_t rows,
                             int64_t columns)
{
    if (frame)
        measure_as(dtype, BOTH_IN_FRAME, sums, *x, *frame, rows, columns);
    else if (needs_sum)
        measure_as(dtype, BOTH_SUMS, sums, *x, (ak_norm_frame){1, 0}, rows, columns);
    else
        measure_as(dtype, SQUARES_ALONE, sums, *x, (ak_norm_frame){1, 0}, rows, columns);
}

static void measure_rows(ak_norm_sums *sums, const ak_grid *x, const ak_norm_frame *frame,
                         bool needs_sum, int64_t rows, int64_t columns)
{
    switch ((ak_float_dtype)x->dtype) {
    case AK_F32: measure_dtype(ATTNKIT_F32, sums, x, frame, needs_sum, rows, columns); break;
    case AK_F16: measure_dtype(ATTNKIT_F16, sums, x, frame, needs_sum, rows, columns); break;
    case AK_BF16: measure_dtype(ATTNKIT_BF16, sums, x, frame, needs_sum, rows, columns); break;
    }
}

/* `vecs` vectors of `count` lanes each, from `column` on. */
typedef struct {
    int64_t column, vecs, count;
} step;

AK_INLINE void load_step_as(int32_t dtype, vec *values, const char *row, step s)
{
    AK_UNROLLED_FOR (i, s.vecs)
        values[i] = vec_load_some_as(dtype, row, s.column + i * VEC_LANES, s.count);
}

/* A dtype that is no constant costs one branch for the whole step. */
AK_INLINE void load_step(int32_t dtype, vec *values, const char *row, step s)
{
    if (dtype == ATTNKIT_F32)
        load_step_as(ATTNKIT_F32, values, row, s);
    else if (dtype == ATTNKIT_F16)
        load_step_as(ATTNKIT_F16, values, row, s);
    else
        load_step_as(ATTNKIT_BF16, values, row, s);
}

AK_INLINE void store_step_as(int32_t dtype, char *row, const vec *values, step s, bool streams)
{
#ifdef HAS_STREAM_AS
    if (streams) {
        char *to = row + s.column * ak_element_bytes(dtype);
        const int64_t vec_bytes = VEC_LANES * ak_element_bytes(dtype);
        if ((uintptr_t)to % (uintptr_t)vec_bytes == 0)
            AK_UNROLLED_FOR (i, s.vecs)
                stream_as(dtype, to + i * vec_bytes, values[i]);
        else
            AK_UNROLLED_FOR (i, s.vecs)
                stream_lanes_as(dtype, to + i * vec_bytes, values[i]);
        return;
    }
#endif
    (void)streams;
    AK_UNROLLED_FOR (i, s.vecs)
        vec_store_some_as(dtype, row, s.column + i * VEC_LANES, values[i], s.count);
}

AK_INLINE void store_step(int32_t dtype, char *row, const vec *values, step s, bool streams)
{
    if (dtype == ATTNKIT_F32)
        store_step_as(ATTNKIT_F32, row, values, s, streams);
    else if (dtype == ATTNKIT_F16)
        store_step_as(ATTNKIT_F16, row, values, s, streams);
    else
        store_step_as(ATTNKIT_BF16, row, values, s, streams);
}

/* With a `dtype` of ATTNKIT_NONE, each grid has its own. */
AK_INLINE int32_t dtype_of(int32_t dtype, const ak_grid *grid)
{
    return dtype == ATTNKIT_NONE ? grid->dtype : dtype;
}

AK_INLINE void write_step(int32_t dtype, const ak_norm_pass *p, ak_norm_map map, step s)
{
    vec values[STEP_VECS];
    vec others[STEP_VECS];
    load_step(dtype_of(dtype, &p->x), values, p->x.data, s);
    AK_UNROLLED_FOR (i, s.vecs)
        values[i] = vec_fma(vec_fma(values[i], vec_set(map.frame.unit), vec_set(-map.frame.centre)),
                            vec_set(map.factor), vec_set(map.shift));
    if (p->weight.dtype != ATTNKIT_NONE) {
        load_step(dtype_of(dtype, &p->weight), others, p->weight.data, s);
        AK_UNROLLED_FOR (i, s.vecs)
            values[i] = vec_mul(values[i], others[i]);
    }
    if (p->bias.dtype != ATTNKIT_NONE) {
        load_step(dtype_of(dtype, &p->bias), others, p->bias.data, s);
        AK_UNROLLED_FOR (i, s.vecs)
            values[i] = vec_add(values[i], others[i]);
    }
    store_step(dtype_of(dtype, &p->out), p->out.data, values, s,
               p->streams && s.count == VEC_LANES);
}

AK_INLINE void prefetch_step(const ak_norm_pass *p, int64_t row, int64_t column)
{
    const int64_t lines = ak_ceil_div(STEP_COLUMNS * 2, AK_CACHE_LINE); /* of a 16-bit dtype */
    AK_UNROLLED_FOR (i, AK_COUNT_OF(p->ahead)) {
        if (i >= p->ahead_count)
            break;
        const ak_norm_hint *hint = &p->ahead[i];
        const uintptr_t first =
            hint->address + (uintptr_t)(row * hint->row_stride + column * hint->column_stride);
        AK_UNROLLED_FOR (line, lines)
            ak_prefetch(first + (uintptr_t)(line * AK_CACHE_LINE));
        if (STEP_COLUMNS * hint->column_stride > lines * AK_CACHE_LINE)
            AK_UNROLLED_FOR (line, lines)
                ak_prefetch(first + (uintptr_t)((lines + line) * AK_CACHE_LINE));
    }
}

AK_INLINE void write_as(int32_t dtype, const ak_norm_pass *pass, const ak_norm_map *maps,
                        int64_t rows, int64_t columns)
{
    ak_norm_pass p = *pass; /* a copy, so that no store can be thought to change it */
    for (int64_t row = 0; row < rows; row++) {
        const ak_norm_map map = maps[row];
        p.out.data = ak_grid_at(&pass->out, row, 0).data;
        p.x.data = ak_grid_at(&pass->x, row, 0).data;
        int64_t column = 0;
        for (; column + STEP_COLUMNS <= columns; column += STEP_COLUMNS) {
            prefetch_step(&p, row, column);
            write_step(dtype, &p, map, (step){column, STEP_VECS, VEC_LANES});
        }
        for (; column + VEC_LANES <= columns; column += VEC_LANES)
            write_step(dtype, &p, map, (step){column, 1, VEC_LANES});
        if (column < columns)
            write_step(dtype, &p, map, (step){column, 1, columns - column});
    }
}

AK_INLINE bool is_all_of(int32_t dtype, const ak_norm_pass *p)
{
    return p->x.dtype == dtype && p->out.dtype == dtype &&
           (p->weight.dtype == dtype || p->weight.dtype == ATTNKIT_NONE) &&
           (p->bias.dtype == dtype || p->bias.dtype == ATTNKIT_NONE);
}

static void write_rows(const ak_norm_pass *pass, const ak_norm_map *maps, int64_t rows,
                       int64_t columns)
{
    if (is_all_of(ATTNKIT_F32, pass))
        write_as(ATTNKIT_F32, pass, maps, rows, columns);
    else
        write_as(ATTNKIT_NONE, pass, maps, rows, columns);
}

#define NORM_KERNELS                                                                               \
    {                                                                                              \
        .measure = measure_rows, .write = write_rows                                               \
    }

#endif
