#include "linear/cases.h"

static void make_ragged(rng *r, random_sequences *s, int64_t longest)
{
    s->batch = 1;
    s->tokens = 0;
    s->starts = test_tensor_any_layout(r, rng_index_dtype(r), SHAPE(s->count + 1));
    for (int64_t n = 0; n <= s->count; n++) {
        s->tokens += n == 0 ? 0 : rng_int(r, 0, rng_one_in(r, 2) ? 2 : longest);
        ref_set(&s->starts, AT(n), (double)s->tokens);
    }
}

static attnkit_tensor make_state(rng *r, int64_t layout, int32_t rank, const int64_t *shape)
{
    if (layout == 0)
        return test_tensor_any_layout(r, ATTNKIT_F32, rank, shape);
    if (layout == 1)
        return test_tensor(ATTNKIT_F32, rank, shape);
    int64_t swapped[ATTNKIT_MAX_RANK];
    for (int32_t axis = 0; axis < rank; axis++)
        swapped[axis] = shape[axis < rank - 2 ? axis : 2 * rank - 3 - axis];
    return attnkit_tensor_transpose(test_tensor(ATTNKIT_F32, rank, swapped), rank - 2, rank - 1);
}

static int64_t first_token(const random_sequences *s, int64_t n)
{
    return s->starts.dtype ? ref_get_index(&s->starts, AT(n)) : n * s->tokens;
}

/* Whether sequence n may save to `slot` of the pool that the sequences start from. */
static bool may_save_over(const random_sequences *s, int64_t n, int64_t slot)
{
    for (int64_t other = 0; other < s->count; other++)
        if (other != n && slot == (s->slots.dtype ? ref_get_index(&s->slots, AT(other)) : other))
            return false;
    return true;
}

/* Saves every token, some or few, for as long as there are slots. */
static void choose_saves(rng *r, random_sequences *s, bool is_one_pool)
{
    const int64_t pool = s->state_out.shape[0];
    const int64_t rarity = RNG_PICK(r, 1, 2, 5, 14);
    bool *taken = memset(arena_alloc(pool + 1), 0, (size_t)pool + 1);
    s->saves = test_tensor_any_layout(r, rng_index_dtype(r), SHAPE(s->batch, s->tokens));
    for (int64_t n = 0; n < s->count; n++)
        for (int64_t t = first_token(s, n); t < first_token(s, n + 1); t++) {
            int64_t slot = rng_one_in(r, rarity) ? rng_int(r, 0, pool) : pool;
            while (slot < pool && (taken[slot] || (is_one_pool && !may_save_over(s, n, slot))))
                slot++;
            taken[slot] = true;
            ref_set_flat(&s->saves, t, (double)(slot < pool ? slot : RNG_PICK(r, -1, -1, -1000)));
        }
}

/* Starts that repeat or are negative, from the pool that is saved to, from another or from none. */
static void make_saving(rng *r, random_sequences *s, int32_t rank, int64_t *shape)
{
    const int64_t layout = rng_int(r, 0, 2);
    const bool has_slots = !rng_one_in(r, 4);
    const bool has_states = !rng_one_in(r, 8);
    const bool is_one_pool = has_states && rng_one_in(r, 2);
    shape[0] = has_slots ? rng_int(r, 0, 9) : s->count;
    if (has_states) {
        s->state_in = make_state(r, layout, rank, shape);
        test_fill_normal(r, &s->state_in);
    }
    if (has_slots)
        s->slots = test_tensor_any_layout(r, rng_index_dtype(r), SHAPE(s->count));
    for (int64_t n = 0; has_slots && n < s->count; n++)
        ref_set(&s->slots, AT(n), (double)rng_int(r, -2, has_states ? shape[0] - 1 : -1));
    shape[0] = rng_int(r, 0, 9);
    s->state_out =
        is_one_pool ? s->state_in : make_state(r, rng_one_in(r, 4) ? 0 : layout, rank, shape);
    if (!is_one_pool && s->state_in.data)
        arena_freeze(s->state_in.data);
    choose_saves(r, s, is_one_pool);
}

random_sequences make_sequences(rng *r, int64_t longest, bool serving, int32_t rank,
                                const int64_t *state_shape)
{
    random_sequences s = {.count = rng_one_in(r, 40) ? 0 : rng_int(r, 1, 3)};
    s.batch = s.count;
    s.tokens = rng_one_in(r, 4) ? 1 : rng_int(r, 0, longest);
    if (serving && rng_one_in(r, 3))
        make_ragged(r, &s, longest);

    int64_t shape[ATTNKIT_MAX_RANK];
    memcpy(shape, state_shape, (size_t)rank * sizeof *shape);
    if (serving && rng_one_in(r, 3)) {
        make_saving(r, &s, rank, shape);
        return s;
    }
    shape[0] = s.count;
    if (serving && rng_one_in(r, 3)) {
        shape[0] += rng_int(r, 1, 2);
        s.slots = test_tensor_any_layout(r, rng_index_dtype(r), SHAPE(s.count));
        const int64_t last = rng_int(r, 0, shape[0] - 1);
        for (int64_t n = 0; n < s.count; n++)
            ref_set(&s.slots, AT(n), (double)((last + shape[0] - n) % shape[0]));
    }
    const int64_t layout = rng_int(r, 0, 2);
    if (!serving || !rng_one_in(r, 6)) {
        s.state_in = make_state(r, layout, rank, shape);
        test_fill_normal(r, &s.state_in);
    }
    if (s.state_in.dtype && rng_one_in(r, 2)) {
        s.state_out = s.state_in;
    } else if (!serving || s.slots.dtype || !rng_one_in(r, 6)) {
        s.state_out = make_state(r, rng_one_in(r, 4) ? 0 : layout, rank, shape);
        if (s.state_in.data)
            arena_freeze(s.state_in.data);
    }
    return s;
}

/* A tensor of `shape`, but for some axes that it broadcasts along. */
static attnkit_tensor broadcast_tensor(rng *r, int32_t rank, const int64_t *shape)
{
    int64_t own[ATTNKIT_MAX_RANK];
    for (int32_t axis = 0; axis < rank; axis++)
        own[axis] = rng_one_in(r, axis == 3 ? 2 : 8) ? 1 : shape[axis];
    return test_tensor_any_layout(r, rng_float_dtype(r), rank, own);
}

static double random_gate(rng *r, bool wild, bool may_grow)
{
    static const double edges[] = {0, 1, 1, -1, -0.5, 1e-3, 1e-20, 1e-42};
    if (may_grow && rng_one_in(r, 30))
        return 1.25;
    return wild && rng_one_in(r, 2) ? edges[rng_int(r, 0, COUNT_OF(edges) - 1)]
                                    : rng_uniform(r, 0.9, 1);
}

static void add_gates(rng *r, attnkit_linear_attention_args *a)
{
    const int64_t shape[] = {a->v.shape[0], a->v.shape[1], a->v.shape[2], a->k.shape[3]};
    if (!rng_one_in(r, 6)) {
        const bool logs = rng_one_in(r, 2);
        const bool wild = rng_one_in(r, 2);
        const attnkit_tensor gates = broadcast_tensor(r, 4, shape);
        const bool may_grow = gates.shape[2] == shape[2] && rng_one_in(r, 4);
        for (int64_t i = 0; i < ref_count(&gates); i++) {
            const double gate = random_gate(r, wild, may_grow);
            ref_set_flat(&gates, i, logs ? log(fabs(gate)) : gate);
        }
        *(logs ? &a->log_decay : &a->decay) = gates;
    }
    if (rng_one_in(r, 2)) {
        /* The delta rule is stable while beta |k|^2 is below 2. */
        const double largest = a->normalize_qk ? 1.5 : 1 / (double)(shape[3] + 8);
        a->beta = broadcast_tensor(r, 3, shape);
        for (int64_t i = 0; i < ref_count(&a->beta); i++)
            ref_set_flat(&a->beta, i, rng_uniform(r, 0, largest));
    }
}

static attnkit_linear_attention_args call_of_sizes(rng *r, bool serving, int64_t q_heads,
                                                   int64_t k_heads, int64_t heads, int64_t key_dim,
                                                   int64_t value_dim)
{
    const random_sequences s = make_sequences(r, test_is_reduced() ? 19 : 35, serving,
                                              SHAPE(0, heads, key_dim, value_dim));
    attnkit_linear_attention_args a = {
        .struct_size = sizeof a,
        .state_in = s.state_in,
        .state_out = s.state_out,
        .q_starts = s.starts,
        .state_slots = s.slots,
        .save_slots = s.saves,
    };
    a.q = test_input(r, rng_float_dtype(r), SHAPE(s.batch, q_heads, s.tokens, key_dim));
    a.k = test_input(r, rng_float_dtype(r), SHAPE(s.batch, k_heads, s.tokens, key_dim));
    a.v = test_input(r, rng_float_dtype(r), SHAPE(s.batch, heads, s.tokens, value_dim));
    a.out = test_tensor_any_layout(
        r, rng_float_dtype(r),
        SHAPE(s.batch, q_heads > heads ? q_heads : heads, s.tokens, value_dim));
    a.head_mapping = rng_one_in(r, 2) ? ATTNKIT_HEADS_TILED : ATTNKIT_HEADS_GROUPED;
    a.normalize_qk = rng_one_in(r, 2);
    a.has_scale = rng_one_in(r, 20);
    a.scale = rng_one_in(r, 3) ? (float)rng_uniform(r, -1, 1) : 0;
    add_gates(r, &a);
    test_describe("N %d, heads %d/%d/%d, T %d, Dk %d, Dv %d%s", (int)s.count, (int)q_heads,
                  (int)k_heads, (int)heads, (int)s.tokens, (int)key_dim, (int)value_dim,
                  a.beta.dtype ? ", delta" : "");
    return a;
}

attnkit_linear_attention_args random_linear_call(rng *r, bool serving)
{
    const bool large = rng_one_in(r, 10);
    int64_t key_dim = rng_int(r, 0, 36);
    int64_t value_dim = rng_int(r, 0, 36);
    if (large) {
        const bool wide_keys = rng_one_in(r, 3);
        key_dim = wide_keys ? RNG_PICK(r, 64, 80, 128, 257) : rng_int(r, 1, 17);
        value_dim = wide_keys ? rng_int(r, 1, 17) : RNG_PICK(r, 64, 80, 112, 129, 257, 530);
    }
    const int64_t k_heads = large ? 1 : rng_int(r, 1, 2);
    const int64_t heads = k_heads * rng_int(r, 1, 2);
    const int64_t q_heads = RNG_PICK(r, 1, k_heads, heads, heads, 2 * heads, 3 * heads);
    return call_of_sizes(r, serving, q_heads, k_heads, heads, key_dim, value_dim);
}

/* A read-only f32 copy with dense rows, token-major or head-major. */
static attnkit_tensor frozen_rows(rng *r, const attnkit_tensor *values)
{
    const int64_t *n = values->shape;
    const attnkit_tensor t =
        rng_one_in(r, 2) ? test_tensor(ATTNKIT_F32, 4, n)
                         : attnkit_tensor_transpose(
                               test_tensor(ATTNKIT_F32, SHAPE(n[0], n[2], n[1], n[3])), 1, 2);
    for (int64_t i = 0, count = ref_count(&t); i < count; i++)
        ref_set_flat(&t, i, ref_get_flat(values, i));
    if (t.data)
        arena_freeze(t.data);
    return t;
}

attnkit_linear_attention_args whole_vector_linear_call(rng *r)
{
    const int64_t key_dim = 16 * rng_int(r, 1, 2);
    const int64_t value_dim = 16 * rng_int(r, 1, 5);
    const int64_t heads = rng_one_in(r, 8) ? 10 : rng_int(r, 1, 2);
    attnkit_linear_attention_args a = call_of_sizes(
        r, true, heads * rng_int(r, 1, 2), rng_one_in(r, 2) ? 1 : heads, heads, key_dim, value_dim);
    attnkit_tensor *inputs[] = {&a.q, &a.k, &a.v, &a.decay, &a.log_decay};
    for (int64_t i = 0; i < COUNT_OF(inputs); i++)
        if (inputs[i]->dtype)
            *inputs[i] = frozen_rows(r, inputs[i]);
    a.out = test_tensor(ATTNKIT_F32, 4, a.out.shape);
    return a;
}

/* Rows that are whole cache lines, or that start anywhere and may leave gaps. */
static attnkit_tensor dense_pool(rng *r, int64_t slots, int64_t heads, int64_t rows, int64_t width)
{
    const int64_t gap = RNG_PICK(r, 0, 0, 3, 16);
    const int64_t shift = RNG_PICK(r, 0, 0, 1);
    const attnkit_tensor padded =
        test_tensor(ATTNKIT_F32, SHAPE(slots + 1, heads, rows, width + gap));
    attnkit_tensor pool =
        attnkit_tensor_slice(attnkit_tensor_slice(padded, 0, 0, slots), 3, 0, width);
    pool.data = (float *)pool.data + shift;
    return pool;
}

attnkit_linear_attention_args much_saving_linear_call(rng *r)
{
    enum { HEADS = 7, SAVES = 12 };
    const int64_t key_dim = RNG_PICK(r, 80, 80, 88);
    const int64_t value_dim = RNG_PICK(r, 80, 80, 83);
    attnkit_linear_attention_args a;
    do
        a = call_of_sizes(r, false, HEADS, 1, HEADS, key_dim, value_dim);
    while (a.q.shape[0] * a.q.shape[2] < SAVES || a.q.shape[0] * a.q.shape[2] > 3 * SAVES);

    const int64_t batch = a.q.shape[0];
    a.state_out = rng_one_in(r, 2)
                      ? dense_pool(r, SAVES + batch, HEADS, key_dim, value_dim)
                      : attnkit_tensor_transpose(
                            dense_pool(r, SAVES + batch, HEADS, value_dim, key_dim), 2, 3);
    const attnkit_tensor starts = attnkit_tensor_slice(a.state_out, 0, 0, batch);
    test_copy_bits(&starts, &a.state_in);
    a.state_in = a.state_out;
    a.state_slots = test_list(ATTNKIT_I32, batch, (const double[]){0, 1, 2});
    a.save_slots = test_tensor(ATTNKIT_I32, SHAPE(batch, a.q.shape[2]));
    for (int64_t t = 0, left = SAVES, tokens = ref_count(&a.save_slots); t < tokens; t++)
        if (rng_int(r, 1, tokens - t) <= left) {
            const bool replaces_start = t < a.q.shape[2] && left == SAVES - 1 && rng_one_in(r, 2);
            left--;
            ref_set_flat(&a.save_slots, t, replaces_start ? 0 : (double)(batch + left));
        }
    return a;
}

attnkit_linear_attention_args linear_part(attnkit_linear_attention_args a, int32_t axis,
                                          int64_t start, int64_t stop)
{
    const int64_t size = a.q.shape[axis];
    attnkit_tensor *views[] = {&a.q,         &a.k,    &a.v,        &a.out,      &a.decay,
                               &a.log_decay, &a.beta, &a.state_in, &a.state_out};
    for (int64_t i = 0; i < COUNT_OF(views) - (axis == 0 ? 0 : 2); i++)
        if (views[i]->dtype && views[i]->shape[axis] == size)
            *views[i] = attnkit_tensor_slice(*views[i], axis, start, stop);
    return a;
}

double *values_of(const attnkit_tensor *state)
{
    if (!state->dtype)
        return NULL;
    double *values = test_doubles_like(state);
    for (int64_t i = 0, count = ref_count(state); i < count; i++)
        values[i] = ref_get_flat(state, i);
    return values;
}

void check_linear_call(attnkit_context *context, const attnkit_linear_attention_args *args)
{
    double *out = test_doubles_like(&args->out);
    double *states = values_of(&args->state_out);
    ref_linear_attention(args, out, states);
    CHECK_OK(attnkit_linear_attention(context, args));
    CHECK_CLOSE(&args->out, out);
    if (states)
        CHECK_CLOSE(&args->state_out, states);
}
