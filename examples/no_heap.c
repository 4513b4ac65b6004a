/* Firmware style: a few decode steps from fixed buffers, on one thread, with no heap.
 * `make test-static` links it statically for ARMv7. */
#include <math.h>
#include <stdio.h>

#include <attnkit/attnkit.h>

enum { HEADS = 4, KV_HEADS = 2, HEAD_SIZE = 32, CAPACITY = 64 };

static char context_memory[ATTNKIT_CONTEXT_BYTES];
static char workspace[256 << 10];
static float q[HEADS][HEAD_SIZE], out[HEADS][HEAD_SIZE];
static float keys[CAPACITY][KV_HEADS][HEAD_SIZE], values[CAPACITY][KV_HEADS][HEAD_SIZE];

/* The first `length` tokens of a token-major cache, as [1,heads,tokens,size]. */
static attnkit_tensor cache_view(const void *cache, int64_t length)
{
    const attnkit_tensor tokens =
        attnkit_tensor_4d(cache, ATTNKIT_F32, 1, length, KV_HEADS, HEAD_SIZE);
    return attnkit_tensor_transpose(tokens, 1, 2);
}

static attnkit_attention_args step_args(int64_t length)
{
    return (attnkit_attention_args){
        .struct_size = sizeof(attnkit_attention_args),
        .q = attnkit_tensor_4d(q, ATTNKIT_F32, 1, HEADS, 1, HEAD_SIZE),
        .k = cache_view(keys, length),
        .v = cache_view(values, length),
        .out = attnkit_tensor_4d(out, ATTNKIT_F32, 1, HEADS, 1, HEAD_SIZE),
    };
}

static int fail(const char *reason)
{
    (void)fprintf(stderr, "%s\n", reason);
    return 1;
}

int main(void)
{
    const attnkit_context_options options = {.struct_size = sizeof options, .threads = 1};
    const attnkit_attention_args longest = step_args(CAPACITY);
    attnkit_context *context;
    size_t needed;
    if (attnkit_context_init(context_memory, sizeof context_memory, &options, &context) ||
        attnkit_attention_workspace_size(context, &longest, &needed) ||
        attnkit_context_set_workspace(context, workspace, sizeof workspace))
        return fail(attnkit_last_error());
    /* Checked once at start-up, this rules out ATTNKIT_ERROR_MEMORY in every step. */
    if (needed > sizeof workspace)
        return fail("the workspace is too small");

    for (int token = 0; token < CAPACITY; token++) {
        for (int head = 0; head < KV_HEADS; head++)
            values[token][head][0] = (float)token;
        const attnkit_attention_args args = step_args(token + 1);
        if (attnkit_attention(context, &args))
            return fail(attnkit_last_error());
        /* All scores are 0, so the output is the mean of the values so far. */
        for (int head = 0; head < HEADS; head++)
            if (!(fabsf(out[head][0] - (float)token / 2) < 1e-3F))
                return fail("wrong result");
    }
    (void)fprintf(stderr, "%d steps on %s, within %zu bytes of workspace\n", CAPACITY,
                  attnkit_isa_name(attnkit_context_isa(context)), needed);
    return 0;
}
