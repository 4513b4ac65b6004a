/* Running the calls that samples.c makes. */
#include "host/samples.h"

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
