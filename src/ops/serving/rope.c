/* Rotary embedding. A run of tokens at consecutive positions is rotated for all its heads at once,
 * so its rows of the tables are fetched, and converted if need be, a single time. */
#include "attnkit/serving.h"
#include "core/args.h"
#include "core/divide.h"
#include "core/error.h"
#include "core/operands.h"
#include "core/serving_kernels.h"
#include "dispatch/call.h"
#include "ops/layout/grid_copy.h"

#include <stdlib.h>

_Static_assert(sizeof(attnkit_rope_args) == 16 + 5 * sizeof(attnkit_tensor), "padding");

/* A piece is at most this many rows and pairs, so that its stages fit on the stack. */
enum { PIECE_ROWS = 8, PIECE_PAIRS = 64, TASKS_PER_WORKER = 8 };

typedef struct {
    const ak_kernels *kernels;
    const attnkit_rope_args *args;
    int64_t tokens_per_task; /* counted through the whole batch */
} rope_job;

typedef struct {
    int64_t sequence, token, position, length;
} token_run;

static attnkit_status check_positions_form(const attnkit_tensor *positions, const attnkit_tensor *x)
{
    AK_TRY(ak_check_form("positions", positions, AK_INDICES, positions->rank == 1 ? 1 : 2));
    if (positions->rank == 1)
        return ak_check_shape("positions", positions, 1, &x->shape[2]);
    const int64_t sequences = positions->shape[0] == 1 ? 1 : x->shape[0];
    return ak_check_shape("positions", positions, 2, (int64_t[]){sequences, x->shape[2]});
}

/* The rank-1 view of one sequence's positions. */
static attnkit_tensor positions_of(const attnkit_tensor *positions, int64_t sequence)
{
    attnkit_tensor row = *positions;
    if (row.rank == 2) {
        row.data = ak_address(positions, sequence, 0, 0);
        row.rank = 1;
        row.shape[0] = row.shape[1];
        row.strides[0] = row.strides[1];
    }
    return row;
}

static attnkit_status check_positions(const attnkit_rope_args *args)
{
    const int64_t table_rows = args->cos.shape[0];
    if (!ak_present(&args->positions) || ak_is_empty(&args->positions))
        return ATTNKIT_OK;
    for (int64_t b = 0; b < (args->positions.rank == 2 ? args->positions.shape[0] : 1); b++) {
        const attnkit_tensor row = positions_of(&args->positions, b);
        for (int64_t t = 0; t < row.shape[0]; t++)
            if (ak_index_at(&row, t) < 0 || ak_index_at(&row, t) >= table_rows)
                return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                               "positions: entry [%" PRId64 ",%" PRId64 "] is %" PRId64
                               ", out of the range of the tables' %" PRId64 " rows",
                               b, t, ak_index_at(&row, t), table_rows);
    }
    return ATTNKIT_OK;
}

static attnkit_status check_shapes(attnkit_rope_args *args, const void *given)
{
    AK_TRY(ak_read_args("args", args, sizeof *args, given));
    AK_TRY(ak_check_reserved(args->reserved, sizeof args->reserved));
    AK_TRY(ak_check_form("x", &args->x, AK_FLOATS, 4));
    AK_TRY(ak_check_form("cos", &args->cos, AK_FLOATS, 2));
    AK_TRY(ak_check_form("sin", &args->sin, AK_FLOATS, 2));
    AK_TRY(ak_check_form("out", &args->out, AK_FLOATS, 4));
    AK_TRY(ak_check_shape("sin", &args->sin, 2, args->cos.shape));
    AK_TRY(ak_check_shape("out", &args->out, 4, args->x.shape));
    if (2 * args->cos.shape[1] > args->x.shape[3])
        return AK_FAIL(ATTNKIT_ERROR_SHAPE,
                       "cos: %" PRId64 " columns rotate %" PRId64
                       " channels, but x's head size is %" PRId64,
                       args->cos.shape[1], 2 * args->cos.shape[1], args->x.shape[3]);
    if (ak_present(&args->positions))
        return check_positions_form(&args->positions, &args->x);
    if (args->x.shape[2] > args->cos.shape[0])
        return AK_FAIL(ATTNKIT_ERROR_SHAPE,
                       "cos: has %" PRId64 " positions, but x has %" PRId64 " tokens",
                       args->cos.shape[0], args->x.shape[2]);
    return ATTNKIT_OK;
}

static attnkit_status check_memory(attnkit_rope_args *args)
{
    const ak_operand operands[] = {{"x", &args->x, false, &args->out},
                                   {"cos", &args->cos, false, NULL},
                                   {"sin", &args->sin, false, NULL},
                                   {"positions", &args->positions, false, NULL},
                                   {"out", &args->out, true, NULL}};
    AK_TRY(ak_check_operands(operands, AK_COUNT_OF(operands)));
    return check_positions(args);
}

/* A run's rows of a table as dense f32: where they lie if they are that, or else in `room`. */
static ak_grid table_piece(const ak_kernels *kernels, const attnkit_tensor *table,
                           const token_run *run, int64_t first, int64_t pairs, float *room)
{
    const ak_grid stored = ak_grid_of(table, ak_address(table, run->position, first, 0), 0);
    if (stored.dtype == ATTNKIT_F32 && ak_grid_is_dense(&stored))
        return stored;
    const ak_grid staged = ak_packed_grid(room, ATTNKIT_F32, pairs);
    ak_copy_grid(kernels->layout, &staged, &stored, NULL, run->length, pairs);
    return staged;
}

static void copy_pairs(const ak_kernels *kernels, const ak_grid *out, int64_t out_partner,
                       const ak_grid *x, int64_t x_partner, int64_t rows, int64_t pairs)
{
    const ak_grid out_seconds = ak_grid_at(out, 0, out_partner);
    const ak_grid x_seconds = ak_grid_at(x, 0, x_partner);
    ak_copy_grid(kernels->layout, out, x, NULL, rows, pairs);
    ak_copy_grid(kernels->layout, &out_seconds, &x_seconds, NULL, rows, pairs);
}

/* For strided rows, or two dtypes. Interleaved pairs move as two halves too, next to each other. */
static void rotate_staged(const ak_kernels *kernels, const ak_grid *out, const ak_grid *x,
                          const ak_rotation *rotation, int64_t rows)
{
    _Alignas(AK_CACHE_LINE) float room[PIECE_ROWS * 2 * PIECE_PAIRS];
    const int64_t pairs = rotation->pairs;
    const int64_t partner = rotation->interleaved ? pairs : rotation->partner;
    const ak_grid staged = ak_packed_grid(room, ATTNKIT_F32, 2 * pairs);
    for (int64_t row = 0; row < rows; row += PIECE_ROWS) {
        const int64_t height = ak_min(PIECE_ROWS, rows - row);
        const ak_grid to = ak_grid_at(out, row, 0);
        const ak_grid from = ak_grid_at(x, row, 0);
        const ak_rotation in_stage = {ak_grid_at(&rotation->cos, row, 0),
                                      ak_grid_at(&rotation->sin, row, 0), pairs, pairs,
                                      rotation->interleaved};
        copy_pairs(kernels, &staged, pairs, &from, partner, height, pairs);
        kernels->serving->rotate(&staged, &staged, &in_stage, height);
        copy_pairs(kernels, &to, partner, &staged, pairs, height, pairs);
    }
}

/* A run as `count` grids of `rows` rows: a token's heads, or a head's tokens. */
typedef struct {
    int32_t row_axis;
    int64_t count, rows;
} run_shape;

static run_shape shape_of_run(const attnkit_tensor *x, int64_t length)
{
    const int64_t heads = x->shape[1];
    const bool token_major = heads > 1 && llabs(x->strides[1]) < llabs(x->strides[2]);
    return length == 1 || token_major ? (run_shape){1, length, heads}
                                      : (run_shape){2, heads, length};
}

/* The first of a run's grids, from `column` on, and the bytes from each grid to the next. */
typedef struct {
    ak_grid grid;
    int64_t step;
} grid_series;

static grid_series grids_of(const attnkit_tensor *t, const token_run *run, const run_shape *shape,
                            int64_t column)
{
    char *first = ak_address(t, run->sequence, 0, run->token) + column * t->strides[3];
    return (grid_series){ak_grid_of(t, first, shape->row_axis), t->strides[3 - shape->row_axis]};
}

static ak_grid grid_number(const grid_series *series, int64_t i)
{
    ak_grid grid = series->grid;
    grid.data += i * series->step;
    return grid;
}

static void rotate_piece(const rope_job *job, const token_run *run, const run_shape *shape,
                         int64_t first, int64_t pairs)
{
    _Alignas(AK_CACHE_LINE) float rooms[2][PIECE_ROWS * PIECE_PAIRS];
    const attnkit_rope_args *args = job->args;
    const ak_grid cos = table_piece(job->kernels, &args->cos, run, first, pairs, rooms[0]);
    const ak_grid sin = table_piece(job->kernels, &args->sin, run, first, pairs, rooms[1]);
    const int64_t column = args->interleaved ? 2 * first : first;
    ak_rotation rotation = {cos, sin, pairs, args->cos.shape[1], args->interleaved};
    const grid_series outs = grids_of(&args->out, run, shape, column);
    const grid_series xs = grids_of(&args->x, run, shape, column);
    const bool is_direct = outs.grid.dtype == xs.grid.dtype && ak_grid_is_dense(&outs.grid) &&
                           ak_grid_is_dense(&xs.grid);
    for (int64_t i = 0; i < shape->count; i++) {
        if (shape->row_axis == 1) {
            rotation.cos = (ak_grid){ak_grid_at(&cos, i, 0).data, 0, sizeof(float), ATTNKIT_F32};
            rotation.sin = (ak_grid){ak_grid_at(&sin, i, 0).data, 0, sizeof(float), ATTNKIT_F32};
        }
        const ak_grid out = grid_number(&outs, i);
        const ak_grid x = grid_number(&xs, i);
        if (is_direct)
            job->kernels->serving->rotate(&out, &x, &rotation, shape->rows);
        else
            rotate_staged(job->kernels, &out, &x, &rotation, shape->rows);
    }
}

static void rotate_run(const rope_job *job, const token_run *run)
{
    const attnkit_rope_args *args = job->args;
    const run_shape shape = shape_of_run(&args->x, run->length);
    const int64_t pairs = args->cos.shape[1];
    for (int64_t first = 0; first < pairs; first += PIECE_PAIRS)
        rotate_piece(job, run, &shape, first, ak_min(PIECE_PAIRS, pairs - first));

    const int64_t rest = args->x.shape[3] - 2 * pairs;
    if (rest == 0 || args->out.data == args->x.data)
        return;
    const grid_series outs = grids_of(&args->out, run, &shape, 2 * pairs);
    const grid_series xs = grids_of(&args->x, run, &shape, 2 * pairs);
    for (int64_t i = 0; i < shape.count; i++) {
        const ak_grid out = grid_number(&outs, i);
        const ak_grid x = grid_number(&xs, i);
        ak_copy_grid(job->kernels->layout, &out, &x, NULL, shape.rows, rest);
    }
}

static void rope_task(void *opaque, int64_t task, int32_t worker)
{
    (void)worker;
    const rope_job *job = opaque;
    const int64_t *shape = job->args->x.shape;
    const int64_t stop = ak_min((task + 1) * job->tokens_per_task, shape[0] * shape[2]);
    for (int64_t next = task * job->tokens_per_task; next < stop;) {
        const int64_t sequence = ak_quotient(next, shape[2]);
        const int64_t token = next - sequence * shape[2];
        token_run run = {sequence, token, token,
                         ak_min(PIECE_ROWS, ak_min(stop - next, shape[2] - token))};
        if (ak_present(&job->args->positions)) {
            const attnkit_tensor positions = positions_of(&job->args->positions, run.sequence);
            run.position = ak_index_at(&positions, token);
            run.length = ak_consecutive_indices(&positions, token, run.length);
        }
        rotate_run(job, &run);
        next += run.length;
    }
}

static attnkit_status run_rope(const ak_call *call, const void *given)
{
    attnkit_rope_args args;
    AK_TRY(check_shapes(&args, given));
    AK_TRY(check_memory(&args));
    ak_note_kernel(call->kernels->names.serving);
    if (ak_is_empty(&args.x))
        return ATTNKIT_OK;
    const int64_t tokens = args.x.shape[0] * args.x.shape[2];
    const int64_t value_bytes = ak_element_bytes(args.x.dtype) + ak_element_bytes(args.out.dtype);
    const int32_t workers =
        ak_workers_for(call, ak_size_mul(tokens * args.x.shape[1] * args.x.shape[3],
                                         AK_WORK_PER_BYTE * value_bytes));
    rope_job job = {call->kernels, &args,
                    workers > 1 ? ak_parts_of(tokens, (int64_t)workers * TASKS_PER_WORKER)
                                : tokens};
    ak_parallel_for(call, workers, rope_task, &job, ak_parts_of(tokens, job.tokens_per_task));
    return ATTNKIT_OK;
}

attnkit_status attnkit_rope(attnkit_context *context, const attnkit_rope_args *args)
{
    return ak_call_run(context, run_rope, args);
}

attnkit_status attnkit_rope_supported(const attnkit_context *context, const attnkit_rope_args *args)
{
    AK_TRY(ak_call_describe(context, &(ak_call){0}));
    return check_shapes(&(attnkit_rope_args){0}, args);
}
