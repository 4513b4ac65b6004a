/* A user's plug-in, for plugin_host.c. It uses the public interface alone. */
#include <stdbool.h>
#include <string.h>

#include "attnkit/attnkit.h"

bool plugin_call(int threads);
int plugin_default_threads(void);

/* Takes scratch, and so a thread-specific key. With one key, the result is its value. */
static bool attend(void)
{
    const float value = 3;
    float result = 0;
    attnkit_attention_args args = {.struct_size = sizeof args};
    args.q = args.k = args.v = attnkit_tensor_4d(&value, ATTNKIT_F32, 1, 1, 1, 1);
    args.out = attnkit_tensor_4d(&result, ATTNKIT_F32, 1, 1, 1, 1);
    return attnkit_attention(NULL, &args) == ATTNKIT_OK && result == value;
}

/* Large enough for 8 threads, and needs no memory but theirs. */
static bool copy(void)
{
    enum { VALUES = 200000 };
    static uint32_t x[VALUES];
    static uint32_t out[VALUES];
    for (uint32_t i = 0; i < VALUES; i++)
        x[i] = out[i] + i + 1;
    const attnkit_copy_args args = {.struct_size = sizeof args,
                                    .x = attnkit_tensor_1d(x, ATTNKIT_I32, VALUES),
                                    .out = attnkit_tensor_1d(out, ATTNKIT_I32, VALUES)};
    return attnkit_copy(NULL, &args) == ATTNKIT_OK && memcmp(x, out, sizeof x) == 0;
}

/* Whether calls on `threads` threads give the right results. */
bool plugin_call(int threads)
{
    return attnkit_set_num_threads(1) == ATTNKIT_OK && attend() &&
           attnkit_set_num_threads(threads) == ATTNKIT_OK && copy();
}

int plugin_default_threads(void) { return attnkit_context_threads(NULL); }
