/* One valid call of each operator, for tests of what holds for them all. Add new operators to
 * samples.c. */
#ifndef HOST_SAMPLES_H
#define HOST_SAMPLES_H

#include "harness/harness.h"

typedef struct {
    const char *name;
    attnkit_status (*run)(attnkit_context *context, const void *args);
    /* Null if the operator needs no workspace. */
    attnkit_status (*workspace_size)(const attnkit_context *context, const void *args,
                                     size_t *size);
    const void *args;
    attnkit_tensor out; /* the main output; running again writes the same bits to it */
} sample;

int64_t sample_count(void);

/* A call in the arena, with random inputs that depend on `seed`. Also names the running case. */
sample sample_make(int64_t index, int64_t seed);

static inline attnkit_status sample_run(const sample *call, attnkit_context *context)
{
    return call->run(context, call->args);
}

/* The result on one thread of `isa`. Leaves the output poisoned. */
attnkit_tensor sample_expected(const sample *call, attnkit_isa isa);

/* Runs `call` on `context`, and fails unless that writes `expected`. */
void sample_check(const sample *call, attnkit_context *context, const attnkit_tensor *expected);

/* Gives `context` exactly the workspace that the operator's query asks for. */
void sample_give_workspace(const sample *call, attnkit_context *context);

#endif
