#include "host/samples.h"

/* Calls through a pointer of another function type are undefined, so each operator gets a shim. */
#define OPERATOR(op)                                                                               \
    static attnkit_status run_##op(attnkit_context *context, const void *args)                     \
    {                                                                                              \
        return attnkit_##op(context, args);                                                        \
    }
#define OPERATOR_WITH_WORKSPACE(op)                                                                \
    OPERATOR(op)                                                                                   \
    static attnkit_status size_##op(const attnkit_context *context, const void *args,              \
                                    size_t *size)                                                  \
    {                                                                                              \
        return attnkit_##op##_workspace_size(context, args, size);                                 \
    }

OPERATOR_WITH_WORKSPACE(attention)

/* Copies an argument struct into the arena, and sets its struct_size. */
static const void *keep(const void *args, size_t size)
{
    uint64_t *copy = memcpy(arena_alloc((int64_t)size), args, size);
    copy[0] = size;
    return copy;
}

#define SAMPLE(op, size_query, args, out)                                                          \
    ((sample){#op, run_##op, size_query, keep(&(args), sizeof(args)), out})

#define INPUT(dtype, ...) test_input(r, ATTNKIT_##dtype, SHAPE(__VA_ARGS__))
#define OUTPUT(dtype, ...) test_tensor(ATTNKIT_##dtype, SHAPE(__VA_ARGS__))

static sample prefill(rng *r)
{
    const attnkit_attention_args args = {.q = INPUT(F32, 1, 4, 35, 20),
                                         .k = INPUT(F16, 1, 2, 40, 20),
                                         .v = INPUT(BF16, 1, 2, 40, 12),
                                         .out = OUTPUT(F32, 1, 4, 35, 12),
                                         .mask = INPUT(F32, 35, 40),
                                         .softcap = 5,
                                         .causal = true};
    return SAMPLE(attention, size_attention, args, args.out);
}

static sample decode(rng *r)
{
    const attnkit_attention_args args = {.q = INPUT(F32, 2, 2, 1, 32),
                                         .k = INPUT(Q8_0, 2, 1, 600, 32),
                                         .v = INPUT(F16, 2, 1, 600, 4),
                                         .out = OUTPUT(F32, 2, 2, 1, 4),
                                         .kv_lens = test_list(ATTNKIT_I32, VALUES(600, 77))};
    return SAMPLE(attention, size_attention, args, args.out);
}

static sample (*const makers[])(rng *r) = {prefill, decode};

int64_t sample_count(void) { return COUNT_OF(makers); }

sample sample_make(int64_t index, int64_t seed)
{
    rng r = rng_for_round(seed);
    const sample call = makers[index](&r);
    test_describe("sample %" PRId64 " (%s)", index, call.name);
    return call;
}

attnkit_tensor sample_expected(const sample *call, attnkit_isa isa)
{
    CHECK_OK(sample_run(call, test_context(isa, 1)));
    const attnkit_tensor expected = test_clone(&call->out);
    test_poison(&call->out);
    return expected;
}

void sample_check(const sample *call, attnkit_context *context, const attnkit_tensor *expected)
{
    test_poison(&call->out);
    CHECK_OK(sample_run(call, context));
    CHECK_SAME_BITS(&call->out, expected);
}

void sample_give_workspace(const sample *call, attnkit_context *context)
{
    size_t size = 0;
    if (call->workspace_size)
        CHECK_OK(call->workspace_size(context, call->args, &size));
    test_give_workspace(context, size);
}
