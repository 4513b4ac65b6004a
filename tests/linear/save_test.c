/* save_slots. The random calls of the other files compare it with the references. */
#include "linear/cases.h"

/* Sums of v, and the last two x: two sequences fork from slot 1, and a third starts from zeros. */
static void forks_share_a_start(attnkit_isa isa)
{
    const attnkit_tensor starts = test_list(ATTNKIT_I32, VALUES(0, 3, 4, 6));
    const attnkit_tensor slots = test_list(ATTNKIT_I64, VALUES(1, 1, -1));
    const attnkit_tensor saves = test_tensor(ATTNKIT_I32, SHAPE(1, 6));
    test_fill_values(&saves, VALUES(4, -1, 0, 2, 3, -1));

    const attnkit_tensor ones = test_tensor(ATTNKIT_F32, SHAPE(1, 1, 6, 1));
    const attnkit_tensor sums = test_tensor(ATTNKIT_F32, SHAPE(6, 1, 1, 1));
    const attnkit_linear_attention_args linear = {
        .struct_size = sizeof linear,
        .q = ones,
        .k = ones,
        .v = test_tensor(ATTNKIT_F32, SHAPE(1, 1, 6, 1)),
        .out = test_tensor(ATTNKIT_F32, SHAPE(1, 1, 6, 1)),
        .state_in = sums,
        .state_out = sums,
        .q_starts = starts,
        .state_slots = slots,
        .save_slots = saves,
    };
    test_fill(&ones, 1);
    test_fill_values(&linear.v, VALUES(1, 2, 3, 4, 5, 6));
    test_fill_values(&sums, VALUES(-1, 100, -1, -1, -1, -1));
    CHECK_OK(attnkit_linear_attention(test_context(isa, 1), &linear));
    CHECK_WITHIN(&linear.out, ((const double[]){101, 103, 106, 104, 5, 11}), 0);
    CHECK_WITHIN(&sums, ((const double[]){106, 100, 104, 5, 101, -1}), 0);

    const attnkit_tensor windows = test_tensor(ATTNKIT_F32, SHAPE(5, 2, 1));
    const attnkit_causal_conv_args conv = {
        .struct_size = sizeof conv,
        .x = attnkit_tensor_3d(linear.v.data, ATTNKIT_F32, 1, 6, 1),
        .weight = attnkit_tensor_2d(ones.data, ATTNKIT_F32, 1, 3),
        .out = test_tensor(ATTNKIT_F32, SHAPE(1, 6, 1)),
        .state_in = windows,
        .state_out = windows,
        .q_starts = starts,
        .state_slots = slots,
        .save_slots = saves,
    };
    test_fill_values(&windows, VALUES(-1, -1, 100, 200));
    CHECK_OK(attnkit_causal_conv(test_context(isa, 1), &conv));
    CHECK_WITHIN(&conv.out, ((const double[]){301, 203, 6, 304, 5, 11}), 0);
    CHECK_WITHIN(&windows, ((const double[]){2, 3, 100, 200, 200, 4, 0, 5, 200, 1}), 0);
}

static attnkit_tensor slot_of(const attnkit_tensor *pool, int64_t slot)
{
    return slot < 0 ? (attnkit_tensor){0} : attnkit_tensor_slice(*pool, 0, slot, slot + 1);
}

/* Runs one sequence of a saving call as plain calls, each up to a saved token. */
static void run_legs_apart(attnkit_context *context, const attnkit_linear_attention_args *args,
                           int64_t n)
{
    const bool is_ragged = args->q_starts.dtype;
    const int64_t batch = is_ragged ? 0 : n;
    const int64_t end = is_ragged ? ref_get_index(&args->q_starts, AT(n + 1)) : args->q.shape[2];
    const int64_t start = args->state_slots.dtype ? ref_get_index(&args->state_slots, AT(n)) : n;
    attnkit_linear_attention_args plain = *args;
    plain.q_starts = plain.state_slots = plain.save_slots = (attnkit_tensor){0};
    plain.state_in = plain.state_out = (attnkit_tensor){0};
    plain = linear_part(plain, 0, batch, batch + 1);
    plain.state_in = slot_of(&args->state_in, args->state_in.dtype ? start : -1);
    int64_t first = is_ragged ? ref_get_index(&args->q_starts, AT(n)) : 0;
    for (int64_t t = first; t < end; t++) {
        const int64_t slot = ref_get_index(&args->save_slots, AT(batch, t));
        if (slot < 0 && t + 1 < end)
            continue;
        plain.state_out = slot_of(&args->state_out, slot);
        const attnkit_linear_attention_args leg = linear_part(plain, 2, first, t + 1);
        CHECK_OK(attnkit_linear_attention(context, &leg));
        plain.state_in = plain.state_out;
        first = t + 1;
    }
}

static void check_against_legs_apart(rng *r, attnkit_isa isa,
                                     const attnkit_linear_attention_args *args)
{
    const attnkit_tensor before = test_clone(&args->state_out);
    CHECK_OK(attnkit_linear_attention(test_context(isa, (int32_t)rng_int(r, 1, 4)), args));
    const attnkit_tensor out = test_clone(&args->out);
    const attnkit_tensor pool = test_clone(&args->state_out);
    test_poison(&args->out);
    test_copy_bits(&args->state_out, &before);
    const int64_t count = args->q_starts.dtype ? args->q_starts.shape[0] - 1 : args->q.shape[0];
    for (int64_t n = 0; n < count; n++)
        run_legs_apart(test_context(isa, 1), args, n);
    CHECK_SAME_BITS(&args->out, &out);
    CHECK_SAME_BITS(&args->state_out, &pool);
}

/* So a verified draft, with every state saved, has the bits of plain decoding. */
KERNEL_TEST(linear_save, bits_are_those_of_calls_that_end_at_each_save)
{
    forks_share_a_start(isa);
    for (int64_t round = 0, checked = 0; checked < test_rounds(100); round++, arena_reset()) {
        rng r = rng_for_round(round);
        const attnkit_linear_attention_args args =
            rng_one_in(&r, 4) ? whole_vector_linear_call(&r) : random_linear_call(&r, true);
        if (args.save_slots.dtype) {
            check_against_legs_apart(&r, isa, &args);
            checked++;
        }
    }
}

KERNEL_TEST(linear_save, streamed_states_have_the_same_bits)
{
    for (int64_t round = 0; round < test_rounds(16); round++, arena_reset()) {
        rng r = rng_for_round(round);
        const attnkit_linear_attention_args args = much_saving_linear_call(&r);
        check_against_legs_apart(&r, isa, &args);
    }
}

enum { SEQUENCES = 3, TOKENS = 2, SAVES = SEQUENCES * TOKENS, POOL = 11 };

/* The rules on slots, entry against entry. */
static bool slots_are_allowed(const attnkit_causal_conv_args *a, bool is_one_pool)
{
    bool allowed = true;
    for (int64_t i = 0; i < SAVES; i++) {
        const double saved = ref_get_flat(&a->save_slots, i);
        allowed &= saved < POOL;
        for (int64_t earlier = 0; earlier < i; earlier++)
            allowed &= saved < 0 || saved != ref_get_flat(&a->save_slots, earlier);
        for (int64_t n = 0; n < SEQUENCES; n++) {
            const double start = ref_get_flat(&a->state_slots, n);
            allowed &= start < POOL;
            allowed &= !is_one_pool || saved < 0 || saved != start || n == i / TOKENS;
        }
    }
    return allowed;
}

static attnkit_tensor any_slots(rng *r, int32_t rank, const int64_t *shape)
{
    const attnkit_tensor slots = test_tensor_any_layout(r, rng_index_dtype(r), rank, shape);
    for (int64_t i = 0; i < ref_count(&slots); i++)
        ref_set_flat(&slots, i, (double)rng_int(r, -POOL / 2, POOL));
    return slots;
}

/* Both operators share the checks. The context's scratch still holds the last round's marks. */
TEST(linear_save, exactly_the_slots_that_break_a_rule_are_refused)
{
    attnkit_context *context = test_context(ATTNKIT_ISA_DEFAULT, 1);
    for (int64_t round = 0; round < test_rounds(1000); round++, arena_reset()) {
        rng r = rng_for_round(round);
        const bool is_one_pool = !rng_one_in(&r, 4);
        const attnkit_tensor pool = test_tensor(ATTNKIT_F32, SHAPE(POOL, 3, 1));
        const attnkit_causal_conv_args args = {
            .struct_size = sizeof args,
            .x = test_input(&r, ATTNKIT_F32, SHAPE(SEQUENCES, TOKENS, 1)),
            .weight = test_input(&r, ATTNKIT_F32, SHAPE(1, 4)),
            .out = test_tensor(ATTNKIT_F32, SHAPE(SEQUENCES, TOKENS, 1)),
            .state_in = is_one_pool ? pool : test_input(&r, ATTNKIT_F32, SHAPE(POOL, 3, 1)),
            .state_out = pool,
            .state_slots = any_slots(&r, SHAPE(SEQUENCES)),
            .save_slots = any_slots(&r, SHAPE(SEQUENCES, TOKENS)),
        };
        test_fill_normal(&r, &pool);
        const bool allowed = slots_are_allowed(&args, is_one_pool);
        double *states = values_of(&pool);
        if (allowed)
            ref_causal_conv(&args, test_doubles_like(&args.out), states);
        const bool accepted = attnkit_causal_conv(context, &args) == ATTNKIT_OK;
        CHECK(accepted == allowed, "%s", accepted ? "accepted" : attnkit_last_error());
        CHECK_WITHIN(&pool, states, 0);
        if (!accepted)
            CHECK_UNTOUCHED(&args.out);
    }
}

/* Checks that compared slots in pairs, or walked a broadcast axis, would not end. */
TEST(linear_save, checks_take_no_longer_than_the_job)
{
    const int64_t count = test_is_reduced() ? 20000 : 300000;
    const attnkit_tensor pool = test_tensor(ATTNKIT_F32, SHAPE(count, 1, 1));
    const attnkit_tensor x = test_tensor(ATTNKIT_F32, SHAPE(count, 1, 1));
    int32_t *slots = arena_alloc(count * (int64_t)sizeof *slots);
    for (int64_t n = 0; n < count; n++)
        slots[n] = (int32_t)(count - 1 - n);
    attnkit_causal_conv_args conv = {
        .struct_size = sizeof conv,
        .x = x,
        .weight = test_tensor(ATTNKIT_F32, SHAPE(1, 2)),
        .out = test_tensor(ATTNKIT_F32, SHAPE(count, 1, 1)),
        .state_in = pool,
        .state_out = pool,
        .state_slots = attnkit_tensor_1d(slots, ATTNKIT_I32, count),
        .save_slots = attnkit_tensor_2d(slots, ATTNKIT_I32, count, 1),
    };
    memset(x.data, 0, (size_t)count * sizeof(float));
    CHECK_OK(attnkit_causal_conv(NULL, &conv));
    CHECK(memcmp(pool.data, x.data, (size_t)count * sizeof(float)) == 0, "a state is not saved");

    const int64_t most = ATTNKIT_MAX_LENGTH;
    const int64_t batch = sizeof(void *) == 4 ? 1 : most / 4;
    const int64_t strides[] = {0, 0};
    int32_t slot = -1;
    conv = (attnkit_causal_conv_args){
        .struct_size = sizeof conv,
        .x = attnkit_tensor_3d(NULL, ATTNKIT_F32, batch, most, 0),
        .weight = attnkit_tensor_2d(NULL, ATTNKIT_F32, 0, 2),
        .out = attnkit_tensor_3d(NULL, ATTNKIT_F32, batch, most, 0),
        .state_out = attnkit_tensor_3d(NULL, ATTNKIT_F32, 1, 1, 0),
        .save_slots = attnkit_tensor_view(&slot, ATTNKIT_I32, SHAPE(batch, most), strides),
    };
    CHECK_OK(attnkit_causal_conv(NULL, &conv));
    slot = 0;
    CHECK_REFUSED(attnkit_causal_conv(NULL, &conv), ATTNKIT_ERROR_ARGUMENT, "repeats slot 0");
}
