/* Bad arguments to the recurrent operators, and the edges of what they accept. */
#include "linear/cases.h"

/* Read-only, so that a refused call which writes anything crashes the test. */
static attnkit_tensor frozen(attnkit_dtype dtype, int32_t rank, const int64_t *shape)
{
    const attnkit_tensor t = test_tensor(dtype, rank, shape);
    arena_freeze(t.data);
    return t;
}

#define FLOATS(...) frozen(ATTNKIT_F32, SHAPE(__VA_ARGS__))
#define INDICES(...) test_list(ATTNKIT_I32, VALUES(__VA_ARGS__))

/* `good` with the given assignments to the fields of its copy `a` is refused by `call`. */
#define REFUSES(call, status, text, ...)                                                           \
    (a = good, __VA_ARGS__, CHECK_REFUSED(call(NULL, &a), ATTNKIT_ERROR_##status, text))
/* A fault in shapes, dtypes or options, which asking first finds too. */
#define BOTH_REFUSE(call, ...) (REFUSES(call, __VA_ARGS__), REFUSES(call##_supported, __VA_ARGS__))
/* A fault in memory or indices, which asking first does not look at. */
#define CALL_REFUSES(call, ...) (REFUSES(call, __VA_ARGS__), CHECK_OK(call##_supported(NULL, &a)))

#define LINEAR_REFUSES(...) BOTH_REFUSE(attnkit_linear_attention, __VA_ARGS__)
#define LINEAR_CALL_REFUSES(...) CALL_REFUSES(attnkit_linear_attention, __VA_ARGS__)
#define CONV_REFUSES(...) BOTH_REFUSE(attnkit_causal_conv, __VA_ARGS__)
#define CONV_CALL_REFUSES(...) CALL_REFUSES(attnkit_causal_conv, __VA_ARGS__)

/* Two ragged sequences in a pool of three. */
static attnkit_linear_attention_args good_linear_call(void)
{
    const attnkit_tensor pool = FLOATS(3, 4, 2, 3);
    return (attnkit_linear_attention_args){
        .struct_size = sizeof(attnkit_linear_attention_args),
        .q = FLOATS(1, 4, 5, 2),
        .k = FLOATS(1, 2, 5, 2),
        .v = FLOATS(1, 4, 5, 3),
        .out = FLOATS(1, 4, 5, 3),
        .decay = FLOATS(1, 4, 5, 1),
        .state_in = pool,
        .state_out = pool,
        .q_starts = INDICES(0, 2, 5),
        .state_slots = INDICES(2, 0),
    };
}

static void bad_linear_tensors(void)
{
    const attnkit_linear_attention_args good = good_linear_call();
    attnkit_linear_attention_args a;
    CHECK_REFUSED(attnkit_linear_attention(NULL, NULL), ATTNKIT_ERROR_ARGUMENT, "args");
    LINEAR_REFUSES(ARGUMENT, "decay or log_decay, not both", a.log_decay = a.decay);
    LINEAR_REFUSES(ARGUMENT, "v: is required", a.v.dtype = ATTNKIT_NONE);
    LINEAR_CALL_REFUSES(ARGUMENT, "k: data is null", a.k.data = NULL);
    LINEAR_REFUSES(ARGUMENT, "head_mapping", a.head_mapping = 2);
    LINEAR_REFUSES(ARGUMENT, "scale: is nan", a.scale = NAN);
    LINEAR_REFUSES(ARGUMENT, "scale: is inf", a.scale = INFINITY);
    LINEAR_REFUSES(ARGUMENT, "scale: is subnormal", a.scale = 1e-40F);
    LINEAR_REFUSES(ARGUMENT, "scale: is subnormal", a.scale = -1e-40F, a.has_scale = true);
    LINEAR_REFUSES(UNSUPPORTED, "reserved", a.reserved[5] = 1);
    LINEAR_REFUSES(DTYPE, "q: dtype is i32", a.q.dtype = ATTNKIT_I32);
    LINEAR_REFUSES(SHAPE, "k: 3 heads do not divide v's 4", a.k = FLOATS(1, 3, 5, 2));
    LINEAR_REFUSES(SHAPE, "k: 0 heads", a.k.shape[1] = 0);
    LINEAR_REFUSES(SHAPE, "q: 6 heads", a.q = FLOATS(1, 6, 5, 2));
    LINEAR_REFUSES(SHAPE, "q: 0 heads", a.q.shape[1] = 0);
    LINEAR_REFUSES(SHAPE, "k: head size 1 differs from q's 2", a.k.shape[3] = 1);
    LINEAR_REFUSES(SHAPE, "v: token count 4 differs from q's 5", a.v.shape[2] = 4);
    LINEAR_REFUSES(SHAPE, "out: shape is [1,4,5,2]", a.out.shape[3] = 2);
    LINEAR_REFUSES(SHAPE, "decay: shape is [1,2,5,1]", a.decay.shape[1] = 2);
    LINEAR_REFUSES(SHAPE, "beta: rank is 4", a.beta = a.decay);
    LINEAR_REFUSES(LIMIT, "v: head size 16385", a.v.shape[3] = ATTNKIT_MAX_HEAD_SIZE + 1);
    LINEAR_REFUSES(LIMIT, "q: shape", a.q.shape[2] = INT64_C(1) << 31);
    LINEAR_CALL_REFUSES(OVERLAP, "out: overlaps v", a.out = a.v);
}

static void bad_linear_sequences(void)
{
    const attnkit_linear_attention_args good = good_linear_call();
    attnkit_linear_attention_args a;
    LINEAR_REFUSES(SHAPE, "state_in: shape is [3,4,3,2]", a.state_in = FLOATS(3, 4, 3, 2));
    LINEAR_REFUSES(SHAPE, "expected [2,4,2,3]", a.state_slots.dtype = ATTNKIT_NONE);
    LINEAR_REFUSES(DTYPE, "state_out: dtype is f16", a.state_out.dtype = ATTNKIT_F16);
    LINEAR_REFUSES(ARGUMENT, "state_out: is required", a.state_out.dtype = ATTNKIT_NONE);
    LINEAR_CALL_REFUSES(OVERLAP, "state_out: overlaps state_in", a.state_in.strides[0] = 0);
    LINEAR_CALL_REFUSES(ARGUMENT, "q_starts: out of order", a.q_starts = INDICES(0, 5, 2));
    LINEAR_CALL_REFUSES(ARGUMENT, "q_starts: entry 2 is 6", a.q_starts = INDICES(0, 2, 6));
    LINEAR_CALL_REFUSES(ARGUMENT, "q_starts: runs from 0 to 4", a.q_starts = INDICES(0, 2, 4));
    LINEAR_REFUSES(SHAPE, "q_starts: is empty", a.q_starts.shape[0] = 0);
    LINEAR_REFUSES(SHAPE, "state_slots: shape is [1]", a.state_slots = INDICES(1));
    LINEAR_CALL_REFUSES(ARGUMENT, "entry 1 repeats slot 2", a.state_slots = INDICES(2, 2));
    LINEAR_CALL_REFUSES(ARGUMENT, "state_slots: entry 1 is 3", a.state_slots = INDICES(0, 3));
    LINEAR_CALL_REFUSES(ARGUMENT, "q_starts: data is null", a.q_starts.data = NULL);
    LINEAR_CALL_REFUSES(ARGUMENT, "state_slots: entry 0 is -1", a.state_slots = INDICES(-1, 0));
}

static attnkit_tensor as_row(attnkit_tensor list)
{
    return attnkit_tensor_2d(list.data, ATTNKIT_I32, 1, list.shape[0]);
}

#define SAVES(...) as_row(INDICES(__VA_ARGS__))

static void bad_saves(void)
{
    attnkit_linear_attention_args good = good_linear_call();
    good.save_slots = SAVES(-1, 2, 1, -1, 0);
    attnkit_linear_attention_args a;
    LINEAR_REFUSES(SHAPE, "save_slots: rank is 1", a.save_slots = INDICES(-1, 2, 1, -1, 0));
    LINEAR_REFUSES(SHAPE, "save_slots: shape is [1,2]; expected [1,5]", a.save_slots = SAVES(2, 0));
    LINEAR_REFUSES(DTYPE, "save_slots: dtype is f32", a.save_slots = FLOATS(1, 5));
    LINEAR_REFUSES(ARGUMENT, "required with save_slots", a.state_out.dtype = ATTNKIT_NONE);
    LINEAR_REFUSES(SHAPE, "3 states for 2 sequences; if it is a pool, give state_slots",
                   a.state_slots.dtype = ATTNKIT_NONE);
    LINEAR_REFUSES(SHAPE, "state_out: shape is [7,4,3,2]", a.state_out = FLOATS(7, 4, 3, 2));
    LINEAR_REFUSES(LIMIT, "state_in: shape", a.state_in.shape[0] = INT64_C(1) << 31);
    LINEAR_CALL_REFUSES(ARGUMENT, "save_slots: data is null", a.save_slots.data = NULL);
    LINEAR_CALL_REFUSES(OVERLAP, "out: overlaps save_slots", a.save_slots.data = a.out.data);
    LINEAR_CALL_REFUSES(OVERLAP, "state_out: overlaps state_in", a.state_out.shape[0] = 2);
    LINEAR_CALL_REFUSES(ARGUMENT, "entry [0,4] is 3, but state_out has 3 slots",
                        a.save_slots = SAVES(-1, 2, 1, -1, 3));
    LINEAR_CALL_REFUSES(ARGUMENT, "entry [0,3] repeats slot 1",
                        a.save_slots = SAVES(1, 2, -1, 1, 0));
    LINEAR_CALL_REFUSES(ARGUMENT, "state_slots: entry 0 is 2, but the pool has 2 slots",
                        a.state_in = FLOATS(2, 4, 2, 3));
    LINEAR_CALL_REFUSES(ARGUMENT, "state_in: is absent, but state_slots starts sequence 0",
                        a.state_in.dtype = ATTNKIT_NONE);
    LINEAR_CALL_REFUSES(OVERLAP, "sequence 1 starts from slot 0, which another saves over",
                        a.save_slots = SAVES(-1, 0, -1, -1, -1));
    LINEAR_CALL_REFUSES(OVERLAP, "sequence 1 starts from slot 2", a.state_slots = INDICES(2, 2));
    /* A sequence without tokens holds its slot too. */
    LINEAR_CALL_REFUSES(OVERLAP, "sequence 1 starts from slot 0", a.q_starts = INDICES(0, 5, 5));
    /* Without state_slots, sequence n starts from slot n. */
    LINEAR_CALL_REFUSES(
        OVERLAP, "sequence 0 starts from slot 0", a.state_slots.dtype = ATTNKIT_NONE,
        a.state_in = a.state_out = FLOATS(2, 4, 2, 3), a.save_slots = SAVES(-1, -1, 0, -1, -1));
}

static void bad_convolutions(void)
{
    const attnkit_causal_conv_args good = {
        .struct_size = sizeof good,
        .x = FLOATS(2, 5, 6),
        .weight = FLOATS(6, 4),
        .out = FLOATS(2, 5, 6),
        .state_out = FLOATS(2, 3, 6),
    };
    attnkit_causal_conv_args a;
    CONV_REFUSES(ARGUMENT, "activation: is 2", a.activation = 2);
    CONV_REFUSES(UNSUPPORTED, "reserved", a.reserved[0] = 1);
    CONV_REFUSES(SHAPE, "weight: shape is [4,6]", a.weight = FLOATS(4, 6));
    CONV_REFUSES(SHAPE, "weight: has 0 taps", a.weight.shape[1] = 0);
    CONV_REFUSES(SHAPE, "bias: shape is [5]", a.bias = FLOATS(5));
    CONV_REFUSES(SHAPE, "state_in: shape is [2,4,6]", a.state_in = FLOATS(2, 4, 6));
    CONV_REFUSES(SHAPE, "x: batch is 2; with q_starts it must be 1", a.q_starts = INDICES(0, 2, 5));
    CONV_CALL_REFUSES(ARGUMENT, "repeats slot 1", a.state_slots = INDICES(1, 1));
    CONV_REFUSES(SHAPE, "save_slots: shape is [1,5]", a.save_slots = SAVES(0, 1, -1, -1, -1));
    CONV_CALL_REFUSES(OVERLAP, "out: overlaps x", a.out = a.x);
    CONV_CALL_REFUSES(ARGUMENT, "x: data is null", a.x.data = NULL);
}

static void workspace_is_checked_and_covers_smaller_calls(void)
{
    attnkit_linear_attention_args args = good_linear_call();
    attnkit_context *context = test_host_context(ATTNKIT_ISA_DEFAULT, 2);
    size_t size = 0;
    CHECK_OK(attnkit_linear_attention_workspace_size(context, &args, &size));
    test_give_workspace(context, 64);
    CHECK_REFUSED(attnkit_linear_attention(context, &args), ATTNKIT_ERROR_MEMORY, "workspace");

    /* Fewer value heads put more queries on each state. */
    test_give_workspace(context, size);
    args.k.shape[1] = args.v.shape[1] = args.decay.shape[1] = 1;
    args.out = test_tensor(ATTNKIT_F32, SHAPE(1, 4, 5, 3));
    args.state_in = args.state_out = test_tensor(ATTNKIT_F32, SHAPE(3, 1, 2, 3));
    CHECK_OK(attnkit_linear_attention(context, &args));
}

static void empty_calls_return_at_once(void)
{
    for (int32_t axis = 0; axis < 4; axis++) {
        attnkit_tensor empty = attnkit_tensor_4d(NULL, ATTNKIT_F32, 1000, 1000, 1000, 1);
        empty.shape[axis] = 0;
        const attnkit_linear_attention_args args = {
            .struct_size = sizeof args, .q = empty, .k = empty, .v = empty, .out = empty};
        CHECK_OK(attnkit_linear_attention(NULL, &args));
    }
}

TEST(linear, bad_arguments_are_refused_with_nothing_written)
{
    bad_linear_tensors();
    bad_linear_sequences();
    bad_saves();
    bad_convolutions();
    workspace_is_checked_and_covers_smaller_calls();
    empty_calls_return_at_once();
}
