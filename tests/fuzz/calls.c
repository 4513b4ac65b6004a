#include "fuzz/calls.h"

#include "core/error.h"

attnkit_context *fuzz_context;

void fuzz_choose_context(void)
{
    static attnkit_context *contexts[2 * ATTNKIT_ISA_NEON];
    static int64_t count;
    if (count == 0)
        for (attnkit_isa isa = ATTNKIT_ISA_SCALAR; isa <= ATTNKIT_ISA_NEON; isa++)
            for (int32_t threads = 1; threads <= 3 && test_covers_isa(isa); threads += 2)
                contexts[count++] = test_host_context(isa, threads);
    fuzz_context = contexts[fuzz_below(256) % (count ? count : 1)];
    test_isa_label = attnkit_isa_name(attnkit_context_isa(fuzz_context));
    CHECK_OK(attnkit_context_set_workspace(fuzz_context, NULL, 0));
    ak_set_error("none"); /* or an earlier input's message would pass for this one's */
}

const void *fuzz_hand_over(void *args, size_t size)
{
    const size_t word = sizeof(uint64_t);
    const size_t given =
        fuzz_rarely() ? word * (1 + (size_t)fuzz_below((int64_t)(size / word) + 4)) : size;
    const size_t shared = given < size ? given : size;
    *(uint64_t *)args = given;
    memset((char *)args + shared, 0, size - shared);
    char *copy = fuzz_memory(NULL, given);
    memset(copy, given > size && fuzz_flag(), given);
    return memcpy(copy, args, shared);
}

void fuzz_give_workspace(attnkit_status query, const size_t *size)
{
    /* The end of one lasting block, since new megabytes would cost more than the call. */
    enum { BYTES = 32 << 20 };
    static char *block;
    if (!block)
        block = malloc(BYTES);
    if (query != ATTNKIT_OK)
        return;
    CHECK(block && *size <= BYTES, "asks for %zu bytes of workspace", *size);
    CHECK_OK(attnkit_context_set_workspace(fuzz_context, block + BYTES - *size, *size));
}

bool fuzz_accepted(attnkit_status status)
{
    if (status == ATTNKIT_OK)
        return true;
    const char *message = attnkit_last_error();
    CHECK(status != ATTNKIT_ERROR_MEMORY, "the size query fell short: %s", message);
    CHECK(strstr(message, ": "), "the message names no argument: %s", message);
    CHECK(fuzz_buffers_are_unchanged(), "wrote before it refused: %s", message);
    return false;
}

double *fuzz_doubles_like(const attnkit_tensor *t)
{
    return t->dtype ? fuzz_memory(NULL, (size_t)ref_count(t) * sizeof(double)) : NULL;
}

void fuzz_expect(const attnkit_tensor *out, double *expected)
{
    if (!out->dtype)
        return;
    const double f16_overflow = 65520;
    for (int64_t i = ref_count(out) - 1; i >= 0; i--)
        if (out->dtype == ATTNKIT_F16 && fabs(expected[i]) >= f16_overflow)
            expected[i] *= INFINITY;
    CHECK_CLOSE(out, expected);
    test_poison(out);
}
