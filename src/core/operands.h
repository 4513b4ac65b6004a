/* The memory checks that a call makes on all its views together. */
#ifndef AK_CORE_OPERANDS_H
#define AK_CORE_OPERANDS_H

#include "attnkit/gemm.h"
#include "core/tensor.h"

/* GEMM has the most: a, b or packed_b, out, bias and b_index, then a tensor for each step. */
enum {
    AK_GEMM_FIXED_OPERANDS = 5,
    AK_MAX_OPERANDS = AK_GEMM_FIXED_OPERANDS + ATTNKIT_MAX_EPILOGUE_STEPS
};

typedef struct {
    const char *name;
    attnkit_tensor *view; /* the driver's own copy: absent, or of checked form */
    bool is_output;
    /* For an input: an output that it may be the very same view as (a documented in-place form). */
    const attnkit_tensor *in_place_with;
} ak_operand;

/* Runs ak_check_memory on each present view, then refuses an output unless it is shown to share no
 * bytes with itself or with another operand. `count` is at most AK_MAX_OPERANDS. */
attnkit_status ak_check_operands(const ak_operand *operands, int64_t count);

#endif
