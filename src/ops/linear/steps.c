/* Bands of a few tokens, which take the sequential form.
 *
 * Saving a state after every token is bound by memory. So a call that saves much keeps the running
 * state in scratch, and writes each slot past the caches, which spares reading it first. */
#include "core/divide.h"
#include "core/layout_kernels.h"
#include "ops/linear/worker.h"

#define FLOAT_BYTES ((int64_t)sizeof(float))

/* The axis along which both of a unit's states are dense: 3, 2 if transposed, or 0. */
static int32_t dense_state_axis(const ak_linear_job *job, const ak_linear_unit *unit)
{
    for (int32_t axis = 3; axis >= 2 && unit->state_in && unit->state_out; axis--)
        if (unit->source->strides[axis] == FLOAT_BYTES &&
            job->args.state_out.strides[axis] == FLOAT_BYTES)
            return axis;
    return 0;
}

static ak_linear_state callers_state(const ak_linear_job *job, const ak_linear_unit *unit,
                                     bool transposed)
{
    const int32_t row_axis = transposed ? 3 : 2;
    return (ak_linear_state){
        .from = (const float *)unit->state_in,
        .to = (float *)unit->state_out,
        .from_pitch = unit->source->strides[row_axis] / FLOAT_BYTES,
        .to_pitch = job->args.state_out.strides[row_axis] / FLOAT_BYTES,
        .transposed = transposed,
        .lead_tokens = unit->length,
    };
}

static void step_unit(ak_linear_worker *w, const ak_linear_unit *unit, const ak_linear_state *state)
{
    ak_linear_load_tokens(w->job, unit, 0, unit->length, false, &w->copies, &w->tokens);
    unit->kernels->linear->steps(&w->tokens, state);
    ak_linear_store_outputs(w->job, unit, 0, &w->copies, &w->tokens);
}

static void step_sequences(ak_linear_worker *w, const ak_linear_band *band,
                           const ak_linear_band *next, bool transposed)
{
    const ak_linear_unit *last = &band->units[band->count - 1];
    for (const ak_linear_unit *unit = band->units; unit <= last; unit++) {
        const ak_linear_unit *after = unit < last ? unit + 1 : next->count > 0 ? next->units : last;
        ak_linear_state state = callers_state(w->job, unit, transposed);
        state.next = (uintptr_t)after->state_in;
        step_unit(w, unit, &state);
    }
}

/* Leaves the new state in `dense`, and streams it to where `state` would have put it. */
static void step_and_stream(ak_linear_worker *w, const ak_linear_unit *unit, ak_linear_state state,
                            float *dense, bool starts_there)
{
    const int64_t rows = state.transposed ? unit->columns : w->job->key_dim;
    const int64_t width = state.transposed ? w->job->key_dim : unit->columns;
    const ak_grid slot = {unit->state_out, state.to_pitch * FLOAT_BYTES, FLOAT_BYTES, ATTNKIT_F32};
    const uintptr_t edges =
        (uintptr_t)slot.data | (uintptr_t)(slot.row_stride | width * FLOAT_BYTES);
    if (unit->length == 1 && edges % AK_CACHE_LINE == 0) {
        state.copy = state.to;
        state.copy_pitch = state.to_pitch;
    }
    state.to = dense;
    state.to_pitch = width;
    if (starts_there) {
        state.from = dense;
        state.from_pitch = width;
    }
    step_unit(w, unit, &state);
    if (state.copy)
        return;
    const ak_grid source = ak_packed_grid(dense, ATTNKIT_F32, width);
    const int64_t joined = ak_grid_is_packed(&slot, width) ? rows : 1;
    unit->kernels->layout->stream(&slot, &source, rows / joined, joined * width * FLOAT_BYTES);
}

/* Each leg prefetches its share of the state that the next unit starts from. */
static void step_legs(ak_linear_worker *w, const ak_linear_band *band, bool transposed)
{
    const ak_linear_job *job = w->job;
    const bool streams = job->streams && band->units[0].state_in != band->units[0].state_out;
    for (int64_t i = 0; i < band->count; i++) {
        const ak_linear_unit *unit = &band->units[i];
        const int64_t bytes = job->key_dim * unit->columns * FLOAT_BYTES;
        float *dense = w->states + i * w->state_floats;
        ak_linear_state state = callers_state(job, unit, transposed);
        state.lead_tokens = band->all_tokens;
        state.next = band->next_start
                         ? (uintptr_t)band->next_start +
                               (uintptr_t)ak_quotient(bytes * band->first_token, band->all_tokens)
                         : (uintptr_t)dense;
        if (streams)
            step_and_stream(w, unit, state, dense, w->holds_dense_states && band->first_token > 0);
        else
            step_unit(w, unit, &state);
    }
    w->holds_dense_states = streams;
}

bool ak_try_stepping(ak_linear_worker *w, const ak_linear_band *band, const ak_linear_band *next)
{
    const int32_t dense_axis = dense_state_axis(w->job, band->units);
    const bool transposed = dense_axis == 2;
    /* Steps cost more with the delta rule's second pass, and more again if they sum across lanes.
     */
    const int64_t most = AK_MOST_STEPS - (transposed ? 2 : w->tokens.is_delta);
    if (!dense_axis || band->units[0].length == 0 || band->units[0].length > most)
        return false;
    if (ak_present(&w->job->args.save_slots))
        step_legs(w, band, transposed);
    else
        step_sequences(w, band, next, transposed);
    return true;
}
