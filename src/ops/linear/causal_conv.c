/* The causal convolution. A task takes a range of channels through a run of sequences. */
#include "core/error.h"
#include "core/linear_kernels.h"
#include "core/row_kernels.h"
#include "dispatch/call.h"
#include "ops/linear/conv_check.h"

#define MAX_CHANNELS INT64_C(512) /* four taps and their inputs fill most of L1 */
#define MIN_CHANNELS INT64_C(32)
#define CONV_BLOCK_TOKENS INT64_C(16)

typedef struct {
    attnkit_causal_conv_args args;
    ak_sequences sequences;
    int64_t channels, width;

    const ak_kernels *kernels;
    int64_t task_channels, channel_ranges, task_sequences;
    char *scratch;
    int64_t worker_bytes;
} conv_job;

typedef struct {
    const conv_job *job;
    int64_t channel, channels, pitch;
    float *taps;          /* [width + 1][pitch] */
    float *window;        /* [width - 1 + CONV_BLOCK_TOKENS][pitch] */
    float *results;       /* [CONV_BLOCK_TOKENS][pitch] */
    const float **inputs; /* [width - 1 + CONV_BLOCK_TOKENS] */
    char **addresses;     /* [width + CONV_BLOCK_TOKENS] */
} conv_task;

static attnkit_status start_job(conv_job *job, const attnkit_causal_conv_args *args)
{
    AK_TRY(ak_conv_check_shapes(&job->args, &job->sequences, args));
    job->channels = job->args.x.shape[2];
    job->width = job->args.weight.shape[1];
    return ATTNKIT_OK;
}

static int64_t lay_out_scratch(conv_task *t, char *base, int64_t channels, int64_t width)
{
    int64_t used = 0;
    t->pitch = ak_spread_pitch(ak_min(channels, MAX_CHANNELS));
    const int64_t row_bytes = t->pitch * (int64_t)sizeof(float);
    const int64_t list_bytes = (width + CONV_BLOCK_TOKENS) * (int64_t)sizeof(void *);
    t->taps = ak_take_scratch(base, &used, (width + 1) * row_bytes);
    t->window = ak_take_scratch(base, &used, (width - 1 + CONV_BLOCK_TOKENS) * row_bytes);
    t->results = ak_take_scratch(base, &used, CONV_BLOCK_TOKENS * row_bytes);
    t->inputs = ak_take_scratch(base, &used, list_bytes);
    t->addresses = ak_take_scratch(base, &used, list_bytes);
    return used;
}

/* Sets job->worker_bytes, and returns the bytes for all workers. */
static int64_t size_scratch(const ak_call *call, conv_job *job)
{
    conv_task sizes;
    job->worker_bytes = lay_out_scratch(&sizes, NULL, job->channels, job->width);
    return ak_max(ak_size_mul(job->worker_bytes, call->executor.threads),
                  ak_sequence_scratch_bytes(&job->sequences));
}

/* Lists the task's part of `count` rows of a view [.,rows,C], and returns their format. */
static ak_row_format list_rows(const conv_task *t, const attnkit_tensor *view, int64_t outer,
                               int64_t first, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        t->addresses[i] = ak_address(view, outer, first + i, t->channel);
    ak_row_format format = ak_row_format_of(view);
    format.width = t->channels;
    return format;
}

static bool is_dense_f32(const ak_row_format *format)
{
    return format->dtype == ATTNKIT_F32 && ak_row_format_is_dense(format);
}

static void load_listed(const conv_task *t, float *scratch, int64_t count,
                        const ak_row_format *format)
{
    t->job->kernels->row->load(scratch, t->pitch, (const char *const *)t->addresses, count, format);
}

static void load_taps(const conv_task *t)
{
    const attnkit_tensor *weight = &t->job->args.weight;
    const attnkit_tensor *bias = &t->job->args.bias;
    const int64_t width = t->job->width;
    for (int64_t w = 0; w < width; w++)
        t->addresses[w] = ak_address(weight, t->channel, w, 0);
    load_listed(t, t->taps, width,
                &(ak_row_format){weight->dtype, t->channels, weight->strides[0]});

    float *bias_row = t->taps + width * t->pitch;
    if (!ak_present(bias)) {
        memset(bias_row, 0, (size_t)t->pitch * sizeof(float));
        return;
    }
    t->addresses[0] = ak_address(bias, t->channel, 0, 0);
    load_listed(t, bias_row, 1, &(ak_row_format){bias->dtype, t->channels, bias->strides[0]});
}

/* Points inputs[at..at+count] at rows of a view: at the caller's own unless they need a copy.
 * An absent view and a negative `outer` give zeros. */
static void gather_rows(const conv_task *t, int64_t at, const attnkit_tensor *view, int64_t outer,
                        int64_t first, int64_t count, bool must_copy)
{
    float *copies = t->window + at * t->pitch;
    for (int64_t i = 0; i < count; i++)
        t->inputs[at + i] = copies + i * t->pitch;
    if (!ak_present(view) || outer < 0) {
        memset(copies, 0, (size_t)(count * t->pitch) * sizeof(float));
        return;
    }
    const ak_row_format format = list_rows(t, view, outer, first, count);
    if (must_copy || !is_dense_f32(&format))
        load_listed(t, copies, count, &format);
    else
        for (int64_t i = 0; i < count; i++)
            t->inputs[at + i] = (const float *)t->addresses[i];
}

/* Gathers `count` rows from `first` on, counting the old state's rows and then the tokens. */
static void gather_window(const conv_task *t, const ak_linear_sequence *s, int64_t first,
                          int64_t count, bool must_copy)
{
    const attnkit_causal_conv_args *a = &t->job->args;
    const int64_t history = t->job->width - 1;
    const int64_t old = ak_clamp(history - first, 0, count);
    gather_rows(t, 0, &a->state_in, s->slot, first, old, must_copy);
    gather_rows(t, old, &a->x, s->batch, s->first + first + old - history, count - old, must_copy);
}

/* Rows that are used in place are fetched just before their turn: with a power-of-two stride, few
 * fit in the cache. The others go through scratch a conv block at a time, `copy_lead` tokens on. */
static ak_rows_ahead rows_ahead(const conv_task *t, const attnkit_tensor *view,
                                const ak_linear_sequence *s, int64_t first, int64_t copy_lead)
{
    const ak_row_format format = ak_row_format_of(view);
    if (s->length <= 2 || !ak_row_format_is_dense(&format))
        return (ak_rows_ahead){(uintptr_t)t->taps, 0, 0};
    const uintptr_t row = (uintptr_t)ak_address(view, s->batch, s->first + first, t->channel);
    const uintptr_t lead = (uintptr_t)(is_dense_f32(&format) ? 2 : copy_lead);
    return (ak_rows_ahead){row + lead * (uintptr_t)view->strides[1], view->strides[1],
                           format.stride};
}

static void run_conv_block(const conv_task *t, const ak_linear_sequence *s, int64_t first,
                           int64_t count)
{
    const conv_job *job = t->job;
    gather_window(t, s, first, job->width - 1 + count, false);
    const ak_row_format format = list_rows(t, &job->args.out, s->batch, s->first + first, count);
    float *outputs[CONV_BLOCK_TOKENS];
    for (int64_t i = 0; i < count; i++)
        outputs[i] = is_dense_f32(&format) ? (float *)t->addresses[i] : t->results + i * t->pitch;
    job->kernels->linear->convolve(&(ak_conv_block){
        .tokens = count,
        .channels = t->channels,
        .width = job->width,
        .inputs = t->inputs,
        .outputs = outputs,
        .taps = t->taps,
        .pitch = t->pitch,
        .silu = job->args.activation == ATTNKIT_CONV_SILU,
        .x_ahead = rows_ahead(t, &job->args.x, s, first, CONV_BLOCK_TOKENS),
        .out_ahead = rows_ahead(t, &job->args.out, s, first, 0),
    });
    if (!is_dense_f32(&format))
        job->kernels->row->store(t->addresses, count, &format, t->results, t->pitch);
}

/* Stores the state after the first `tokens` of a sequence. It goes through scratch, since the new
 * state may be the old one, shifted. */
static void store_state(const conv_task *t, const ak_linear_sequence *s, int64_t tokens,
                        int64_t slot)
{
    const conv_job *job = t->job;
    gather_window(t, s, tokens, job->width - 1, true);
    const ak_row_format format = list_rows(t, &job->args.state_out, slot, 0, job->width - 1);
    job->kernels->row->store(t->addresses, job->width - 1, &format, t->window, t->pitch);
}

/* The others may need the old state, so the one that may replace it goes last. */
static void save_states(const conv_task *t, const ak_linear_sequence *s)
{
    int64_t replacing = 0;
    for (ak_linear_leg leg = ak_before_first_leg(s); leg.end < s->length;) {
        leg = ak_leg_after(&t->job->sequences, s, leg);
        if (leg.to >= 0 && leg.to == s->slot)
            replacing = leg.end;
        else if (leg.to >= 0)
            store_state(t, s, leg.end, leg.to);
    }
    if (replacing)
        store_state(t, s, replacing, s->slot);
}

static void run_sequence(const conv_task *t, const ak_linear_sequence *s)
{
    const attnkit_causal_conv_args *a = &t->job->args;
    for (int64_t first = 0; first < s->length; first += CONV_BLOCK_TOKENS)
        run_conv_block(t, s, first, ak_min(CONV_BLOCK_TOKENS, s->length - first));
    if (ak_present(&a->save_slots))
        save_states(t, s);
    else if (ak_present(&a->state_out))
        store_state(t, s, s->length, s->slot);
}

static void run_task(void *opaque, int64_t task, int32_t worker)
{
    const conv_job *job = opaque;
    conv_task t = {.job = job, .channel = task % job->channel_ranges * job->task_channels};
    t.channels = ak_min(job->task_channels, job->channels - t.channel);
    lay_out_scratch(&t, job->scratch + worker * job->worker_bytes, job->task_channels, job->width);
    load_taps(&t);
    const int64_t first = task / job->channel_ranges * job->task_sequences;
    for (int64_t n = first; n < ak_min(first + job->task_sequences, job->sequences.count); n++) {
        const ak_linear_sequence sequence = ak_linear_sequence_at(&job->sequences, n);
        run_sequence(&t, &sequence);
    }
}

static void run_tasks(const ak_call *call, conv_job *job)
{
    const ak_sequences *sequences = &job->sequences;
    const int64_t rows = ak_size_add(sequences->batch * sequences->tokens,
                                     (sequences->count + sequences->saved) * job->width);
    const int64_t value_work = job->width + 2 * (int64_t)sizeof(float) * AK_WORK_PER_BYTE;
    const int32_t workers =
        ak_workers_for(call, ak_size_mul(ak_size_mul(rows, job->channels), value_work));

    /* Channels are shared out first: each task transposes its own weights. */
    const int64_t share = ak_round_up(ak_ceil_div(job->channels, workers), MIN_CHANNELS);
    job->task_channels = ak_min(ak_min(share, MAX_CHANNELS), job->channels);
    job->channel_ranges = ak_ceil_div(job->channels, job->task_channels);
    const int64_t runs = workers == 1 ? 1 : ak_ceil_div(INT64_C(4) * workers, job->channel_ranges);
    job->task_sequences = ak_ceil_div(sequences->count, runs);
    ak_parallel_for(call, workers, run_task, job,
                    job->channel_ranges * ak_ceil_div(sequences->count, job->task_sequences));
}

static attnkit_status run_causal_conv(const ak_call *call, const void *args)
{
    conv_job job;
    AK_TRY(start_job(&job, args));
    AK_TRY(ak_conv_check_memory(&job.args));
    job.kernels = call->kernels;
    AK_TRY(ak_call_scratch(call, size_scratch(call, &job), &job.scratch));
    AK_TRY(ak_check_sequence_indices(&job.sequences, job.scratch));
    ak_note_kernel(call->kernels->names.linear);
    if (ak_sequences_write_anything(&job.sequences, &job.args.out))
        run_tasks(call, &job);
    return ATTNKIT_OK;
}

attnkit_status attnkit_causal_conv(attnkit_context *context, const attnkit_causal_conv_args *args)
{
    return ak_call_run(context, run_causal_conv, args);
}

attnkit_status attnkit_causal_conv_supported(const attnkit_context *context,
                                             const attnkit_causal_conv_args *args)
{
    size_t size;
    return attnkit_causal_conv_workspace_size(context, args, &size);
}

attnkit_status attnkit_causal_conv_workspace_size(const attnkit_context *context,
                                                  const attnkit_causal_conv_args *args,
                                                  size_t *size)
{
    ak_call call;
    conv_job job;
    AK_TRY(ak_call_describe(context, &call));
    AK_TRY(start_job(&job, args));
    return ak_workspace_size(size_scratch(&call, &job), size);
}
