/* libFuzzer's entry points. An input's first byte picks the operator, unless
 * ATTNKIT_FUZZ_OPERATOR names one. */
#include <stdio.h>

#include "fuzz/calls.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

typedef struct {
    const char *name;
    bool (*run)(void);
    int64_t accepted, refused;
} target;

#define TARGET(op) {#op, fuzz_##op, 0, 0},
static target targets[] = {FUZZ_OPERATORS(TARGET)};
static target *only;

static bool run_target(const target *t)
{
    test_describe("%s", t->name);
    fuzz_choose_context();
    const bool accepted = t->run();
    CHECK(fuzz_buffers_are_unchanged(), "wrote other bytes than the reference");
    fuzz_free_buffers();
    return accepted;
}

static void print_counts(void)
{
    for (const target *t = targets; t < targets + COUNT_OF(targets); t++)
        if (t->accepted + t->refused > 0)
            printf("%-26s %9" PRId64 " accepted %9" PRId64 " refused\n", t->name, t->accepted,
                   t->refused);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    const char *name = getenv("ATTNKIT_FUZZ_OPERATOR");
    for (target *t = targets; t < targets + COUNT_OF(targets); t++) {
        /* A target whose every call is refused would pass while it compared nothing. */
        CHECK(run_target(t), "the ordinary call is refused: %s", attnkit_last_error());
        if (name && strcmp(name, t->name) == 0)
            only = t;
    }
    CHECK(only || !name || !*name, "ATTNKIT_FUZZ_OPERATOR: there is no %s", name);
    return atexit(print_counts);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    fuzz_set_input(bytes, count);
    target *picked = &targets[fuzz_below(COUNT_OF(targets))];
    target *t = only ? only : picked;
    ++*(run_target(t) ? &t->accepted : &t->refused);
    return 0;
}
