#include "ops/attention/tile.h"

#include <float.h>
#include <math.h>

#include "core/divide.h"
#include "core/scratch_layout.h"

/* A tile's queries and sums stay in L2 beside a block of keys and values. */
enum { TILE_BYTES = 256 << 10 };

static int64_t float_bytes(int64_t count) { return count * (int64_t)sizeof(float); }

ak_worker_layout ak_layout_worker(const ak_attention_problem *problem, const ak_kernels *kernels)
{
    const int64_t key_size = problem->args.k.shape[3];
    const int64_t value_size = problem->args.v.shape[3];
    const int64_t width = ak_max(kernels->attention->wide_width, kernels->attention->narrow_width);
    const int64_t block_rows = kernels->attention->wide_block_keys + AK_TILE_OVERRUN;

    /* Per row, at worst: the maximum and sum of a narrow panel take a whole vector each. */
    const int64_t state_bytes = float_bytes(ak_padded_size(value_size) + AK_TILE_OVERRUN);
    const int64_t row_bytes = float_bytes(ak_padded_size(key_size)) + state_bytes +
                              (int64_t)(sizeof(ak_query_row) + sizeof(ak_tile_panel) / 2);
    const int64_t rows = ak_round_up(
        ak_clamp(problem->heads * problem->args.q.shape[2], 1, TILE_BYTES), AK_MAX_PANEL_WIDTH);
    const int64_t tile_bytes =
        ak_min(rows * row_bytes, ak_max(TILE_BYTES, AK_MIN_TILE_ROWS * row_bytes));

    ak_worker_layout layout = {.max_tile_rows = ak_quotient(tile_bytes, row_bytes),
                               .key_pitch = ak_spread_pitch(key_size),
                               .value_pitch = ak_spread_pitch(value_size)};
    int64_t *end = &layout.end;
    layout.scores = ak_take_bytes(end, float_bytes(block_rows * width));
    layout.mask = ak_take_bytes(end, float_bytes(AK_KEY_BLOCK * width));
    layout.staging =
        ak_take_bytes(end, float_bytes(width * ak_max(layout.key_pitch, layout.value_pitch)));
    layout.keys = ak_take_bytes(end, float_bytes(block_rows * layout.key_pitch));
    layout.values = ak_take_bytes(end, float_bytes(block_rows * layout.value_pitch));
    const int64_t chunk_state_bytes = ak_min(rows, AK_MIN_TILE_ROWS) * state_bytes;
    /* Each of a tile's five parts is aligned. */
    layout.tiles = ak_take_bytes(end, tile_bytes + chunk_state_bytes + 5 * AK_CACHE_LINE);
    return layout;
}

static void describe_rows(const ak_tile *tile, ak_query_row *rows, ak_range range)
{
    const ak_attention_problem *p = tile->problem;
    const ak_sequence *s = &tile->plan->sequence;
    const attnkit_tensor *mask = &p->args.mask;
    int64_t query = ak_quotient(range.begin, p->group_size);
    int64_t member = range.begin - query * p->group_size;
    for (int64_t i = range.begin; i < range.end; i++, rows++) {
        const int64_t head = ak_head_of(p, tile->group, member);
        *rows = (ak_query_row){.position = s->q_offset + query,
                               .head = (int32_t)head,
                               .token = (int32_t)(s->q_start + query)};
        if (ak_present(mask))
            rows->mask = ak_address(mask, ak_wrap(s->batch, mask->shape[0]),
                                    ak_wrap(head, mask->shape[1]), rows->token);
        if (ak_present(&p->args.alibi_slopes))
            rows->slope = ak_float_at(&p->args.alibi_slopes, head);
        if (i + 1 < tile->plan->rows && ++member == p->group_size) {
            member = 0;
            query++;
        }
    }
}

/* The pitch at which kernels can use a panel's rows of `t` where they lie, or 0 if they cannot. */
static int64_t pitch_in_place(const ak_tile *tile, const ak_tile_panel *p, const attnkit_tensor *t)
{
    const bool evenly_spaced = tile->problem->group_size == 1 && p->row_count == p->panel.width;
    return evenly_spaced && ak_is_whole_vectors_of_f32(t) ? t->strides[2] / (int64_t)sizeof(float)
                                                          : 0;
}

static void load_queries(const ak_tile *tile, const ak_tile_panel *p)
{
    const attnkit_tensor *q = &tile->problem->args.q;
    const ak_row_format format = ak_row_format_of(q);
    const int64_t batch = ak_wrap(tile->plan->sequence.batch, q->shape[0]);
    const int64_t pitch = pitch_in_place(tile, p, q);
    if (pitch) {
        const char *first =
            ak_address(q, batch, ak_wrap(p->rows[0].head, q->shape[1]), p->rows[0].token);
        tile->kernels->attention->place_queries(&p->panel, (const float *)first, pitch,
                                                tile->problem->scale);
        return;
    }
    const char *sources[AK_MAX_PANEL_WIDTH];
    for (int64_t i = 0; i < p->panel.width; i++)
        sources[i] = ak_address(q, batch, ak_wrap(p->rows[i].head, q->shape[1]), p->rows[i].token);
    tile->kernels->row->load(tile->staging, tile->key_pitch, sources, p->panel.width, &format);
    tile->kernels->attention->place_queries(&p->panel, tile->staging, tile->key_pitch,
                                            tile->problem->scale);
}

static void find_visible_keys(const ak_tile *tile, ak_tile_panel *p)
{
    const attnkit_attention_args *args = &tile->problem->args;
    const int64_t kv_len = tile->plan->sequence.kv_len;
    const ak_range first = ak_visible_keys(args, kv_len, p->rows[0].position);
    const ak_range last = ak_visible_keys(args, kv_len, p->rows[p->row_count - 1].position);
    p->seen_by_any = (ak_range){first.begin, last.end};
    p->seen_by_all = (ak_range){last.begin, first.end};
}

int64_t ak_tile_open(ak_tile *tile, const ak_worker_layout *layout, char *scratch, int64_t offset,
                     ak_range panels)
{
    const ak_attention_kernels *kernels = tile->kernels->attention;
    const ak_sequence_plan *plan = tile->plan;
    const int64_t key_size = tile->problem->args.k.shape[3];
    const int64_t query_pitch = ak_padded_size(key_size);
    const ak_range range = {ak_panel_start(kernels, plan, panels.begin),
                            ak_panel_start(kernels, plan, panels.end)};
    const int64_t row_count = range.end - range.begin;

    tile->scores = (float *)(scratch + layout->scores);
    tile->mask = (float *)(scratch + layout->mask);
    tile->staging = (float *)(scratch + layout->staging);
    tile->keys = (float *)(scratch + layout->keys);
    tile->values = (float *)(scratch + layout->values);
    tile->key_pitch = layout->key_pitch;
    tile->value_pitch = layout->value_pitch;
    tile->first_panel = panels.begin;
    tile->panel_count = panels.end - panels.begin;

    int64_t end = offset;
    tile->panels =
        ak_take_scratch(scratch, &end, tile->panel_count * (int64_t)sizeof *tile->panels);
    ak_query_row *rows = ak_take_scratch(scratch, &end, row_count * (int64_t)sizeof *rows);
    float *queries = ak_take_scratch(scratch, &end, float_bytes(row_count * query_pitch));
    int64_t state_floats = 0;

    describe_rows(tile, rows, range);
    for (int64_t i = 0, start = range.begin; i < tile->panel_count; i++) {
        const int64_t next = ak_panel_start(kernels, plan, panels.begin + i + 1);
        ak_tile_panel *p = &tile->panels[i];
        p->panel = (ak_panel){.width = next - start,
                              .narrow = plan->narrow,
                              .key_size = key_size,
                              .value_size = tile->problem->args.v.shape[3],
                              .queries = queries + (start - range.begin) * query_pitch};
        p->rows = rows + (start - range.begin);
        p->row_count = ak_min(next, plan->rows) - start;
        find_visible_keys(tile, p);
        load_queries(tile, p);
        state_floats += ak_state_floats(kernels->lanes, p->panel.width, p->panel.value_size);
        start = next;
    }
    tile->state = ak_take_scratch(scratch, &end, float_bytes(state_floats));
    tile->chunk_state =
        ak_take_scratch(scratch, &end, plan->chunks > 1 ? float_bytes(state_floats) : 0);
    return end;
}

/* Points one panel at `state`, and returns where the next panel's begins. */
static float *bind_state(ak_panel *panel, int64_t lanes, float *state)
{
    const int64_t per_lane = ak_max(panel->width, lanes);
    panel->largest = state;
    panel->sum = state + per_lane;
    panel->weighted = state + 2 * per_lane;
    return state + ak_state_floats(lanes, panel->width, panel->value_size);
}

/* How much higher a row's scores are held than they truly are: see ak_alibi_origin. */
static double score_lift(const ak_tile *tile, const ak_query_row *row)
{
    const int64_t beyond = row->position - ak_alibi_origin(&tile->plan->sequence, row);
    return beyond ? row->slope * fabs((double)beyond) : 0;
}

/* The sink as a score of its row. Unless it is -inf it is held finite, so that it can be
 * subtracted from itself. */
static float sink_score(const ak_tile *tile, const ak_query_row *row)
{
    const float sink = ak_float_at(&tile->problem->args.sinks, row->head);
    if (!(sink > -INFINITY))
        return sink;
    return (float)fmax(fmin(sink + score_lift(tile, row), FLT_MAX), -FLT_MAX);
}

static float log_sum_exp(const ak_tile *tile, const ak_query_row *row, float largest, float sum)
{
    const attnkit_tensor *sinks = &tile->problem->args.sinks;
    if (ak_present(sinks) && largest == sink_score(tile, row))
        return ak_float_at(sinks, row->head) + logf(sum);
    return (float)(largest - score_lift(tile, row)) + logf(sum);
}

void ak_tile_reset(const ak_tile *tile, float *state, bool is_first_chunk)
{
    const bool has_sinks = is_first_chunk && ak_present(&tile->problem->args.sinks);
    for (ak_tile_panel *p = tile->panels; p < tile->panels + tile->panel_count; p++) {
        ak_panel *panel = &p->panel;
        state = bind_state(panel, tile->kernels->attention->lanes, state);
        const int64_t per_lane = panel->sum - panel->largest;
        const int64_t weighted = panel->width * ak_padded_size(panel->value_size);
        memset(panel->sum, 0, (size_t)float_bytes(per_lane + weighted));
        for (int64_t lane = 0; lane < per_lane; lane++)
            panel->largest[lane] = -INFINITY;
        /* A sink is a key that came before all others, with a value of zero. */
        for (int64_t lane = 0; has_sinks && lane < per_lane; lane++) {
            panel->largest[lane] = sink_score(tile, &p->rows[ak_wrap(lane, panel->width)]);
            panel->sum[lane] = panel->largest[lane] == -INFINITY ? 0.0F : 1.0F;
        }
    }
}

void ak_tile_merge(const ak_tile *tile, float *total, float *part)
{
    const ak_attention_kernels *kernels = tile->kernels->attention;
    for (int64_t i = 0; i < tile->panel_count; i++) {
        ak_panel other = tile->panels[i].panel;
        total = bind_state(&tile->panels[i].panel, kernels->lanes, total);
        part = bind_state(&other, kernels->lanes, part);
        kernels->merge(&tile->panels[i].panel, &other);
    }
}

static void store_output(const ak_tile *tile, const ak_tile_panel *p)
{
    const attnkit_tensor *out = &tile->problem->args.out;
    const int64_t batch = tile->plan->sequence.batch;
    const int64_t pitch = pitch_in_place(tile, p, out);
    if (pitch) {
        char *first = ak_address(out, batch, p->rows[0].head, p->rows[0].token);
        tile->kernels->attention->normalise(&p->panel, (float *)first, pitch);
        return;
    }
    const ak_row_format format = ak_row_format_of(out);
    char *targets[AK_MAX_PANEL_WIDTH];
    for (int64_t i = 0; i < p->row_count; i++)
        targets[i] = ak_address(out, batch, p->rows[i].head, p->rows[i].token);
    tile->kernels->attention->normalise(&p->panel, tile->staging, tile->value_pitch);
    tile->kernels->row->store(targets, p->row_count, &format, tile->staging, tile->value_pitch);
}

void ak_tile_store(const ak_tile *tile)
{
    const attnkit_tensor *lse = &tile->problem->args.lse;
    const int64_t batch = tile->plan->sequence.batch;
    for (const ak_tile_panel *p = tile->panels; p < tile->panels + tile->panel_count; p++) {
        store_output(tile, p);
        for (int64_t i = 0; ak_present(lse) && i < p->row_count; i++)
            *(float *)ak_address(lse, batch, p->rows[i].head, p->rows[i].token) =
                log_sum_exp(tile, &p->rows[i], p->panel.largest[i], p->panel.sum[i]);
    }
}
