/* Makes a fuzzed call and judges it: either it is refused with nothing written, or its outputs
 * agree with the reference and nothing else has changed. */
#ifndef FUZZ_CALLS_H
#define FUZZ_CALLS_H

#include "fuzz/views.h"

/* Each builds one call from the input, and returns whether the library accepted it. */
// clang-format off
#define FUZZ_OPERATORS(X)                                                                          \
    X(attention) X(linear_attention) X(causal_conv) X(gemm) X(pack_weights)                        \
    X(copy) X(split_qkv) X(split_qkv_backward) X(split_qkv_heads)                                  \
    X(transform_0213) X(bias_add_transform_20314) X(transform4d_0213)                              \
    X(kv_append) X(rope) X(merge_attention) X(rms_norm) X(layer_norm)
// clang-format on
#define FUZZ_DECLARE(op) bool fuzz_##op(void);
FUZZ_OPERATORS(FUZZ_DECLARE)

/* The input's context: any ISA, on one worker or three, with no workspace yet. */
extern attnkit_context *fuzz_context;
void fuzz_choose_context(void);

/* Sets struct_size, rarely to another version's, and returns a block of just that size. Zeroes
 * what a shorter struct leaves out of `args`, so that the reference sees the same call. */
const void *fuzz_hand_over(void *args, size_t size);

/* Gives the context the workspace that a query asked for, if it succeeded. */
void fuzz_give_workspace(attnkit_status query, const size_t *size);

/* Whether `status` is OK. If not, checks that there is a message and that nothing was written. */
bool fuzz_accepted(attnkit_status status);

#define FUZZ_CALL(op, args)                                                                        \
    fuzz_accepted(attnkit_##op(fuzz_context, fuzz_hand_over(&(args), sizeof(args))))

/* Room for a reference's result for `t`, which starts as its poison. Null if `t` is absent. */
double *fuzz_doubles_like(const attnkit_tensor *t);

/* Compares an output, if it is present, and poisons it again. */
void fuzz_expect(const attnkit_tensor *out, double *expected);

/* For a reference that writes the outputs itself: the library's buffers are put aside first. */
#define FUZZ_EXPECT_BYTES(reference_call) (fuzz_swap_buffers(), (reference_call))

#endif
