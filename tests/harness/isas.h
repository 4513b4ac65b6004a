/* Running one test body on every ISA, and the contexts to do it with. */
#ifndef HARNESS_ISAS_H
#define HARNESS_ISAS_H

#include "attnkit/context.h"
#include "harness/check.h"

/* KERNEL_TEST(suite, name) { ... } runs its body once for each ISA, which it sees as `isa`. */
#define KERNEL_TEST(suite, name)                                                                   \
    static void suite##_##name##_on(attnkit_isa isa);                                              \
    TEST(suite, name) { test_on_each_isa(suite##_##name##_on); }                                   \
    static void suite##_##name##_on(attnkit_isa isa)

void test_on_each_isa(void (*body)(attnkit_isa isa));

/* Whether kernel tests run on `isa` in this process. */
bool test_covers_isa(attnkit_isa isa);

/* A context that the harness owns, with 1 to 8 OpenMP threads. It shares out even the smallest
 * call, so that cases small enough for an emulator still take the threaded paths. */
attnkit_context *test_context(attnkit_isa isa, int32_t threads);

/* The same with some attnkit_cpu_feature bits unused: ~needed leaves those that a kernel needs. */
attnkit_context *test_context_without(attnkit_isa isa, int32_t threads, uint32_t features);

/* A context as a strict host would make it, living in the arena: an executor that runs tasks in
 * reverse order on rotating worker slots. Give it a workspace with test_give_workspace. */
attnkit_context *test_host_context(attnkit_isa isa, int32_t threads);

/* Whether the contexts that those three give from now on cut every attention sequence as they would
 * one with work for many cores. */
void test_take_sequences_as_large(bool all_are_large);

/* Exactly `size` bytes, full of NaN and ending at a guard page. */
void test_give_workspace(attnkit_context *context, size_t size);

#endif
