/* The steps of GEMM's epilogue. A new one is a row here, a new end for AK_STEP_COUNT, and a case
 * in generic/gemm/step.h. */
#ifndef AK_CORE_STEPS_H
#define AK_CORE_STEPS_H

#include "attnkit/gemm.h"
#include "core/base.h"

typedef struct {
    char name[12];
    attnkit_step_kind kind;
} ak_step_traits;

enum { AK_STEP_COUNT = ATTNKIT_STEP_STORE + 1 };

/* With a constant `op`, this folds to a constant. */
AK_INLINE const ak_step_traits *ak_step_traits_of(int32_t op)
{
    static const ak_step_traits table[AK_STEP_COUNT] = {
        {"unknown", ATTNKIT_STEP_KIND_UNKNOWN},
        [ATTNKIT_STEP_ADD] = {"add", ATTNKIT_STEP_KIND_BINARY},
        [ATTNKIT_STEP_SUB] = {"sub", ATTNKIT_STEP_KIND_BINARY},
        [ATTNKIT_STEP_MUL] = {"mul", ATTNKIT_STEP_KIND_BINARY},
        [ATTNKIT_STEP_DIV] = {"div", ATTNKIT_STEP_KIND_BINARY},
        [ATTNKIT_STEP_MAX] = {"max", ATTNKIT_STEP_KIND_BINARY},
        [ATTNKIT_STEP_MIN] = {"min", ATTNKIT_STEP_KIND_BINARY},
        [ATTNKIT_STEP_POW] = {"pow", ATTNKIT_STEP_KIND_BINARY},
        [ATTNKIT_STEP_RELU] = {"relu", ATTNKIT_STEP_KIND_UNARY},
        [ATTNKIT_STEP_GELU] = {"gelu", ATTNKIT_STEP_KIND_UNARY},
        [ATTNKIT_STEP_GELU_TANH] = {"gelu_tanh", ATTNKIT_STEP_KIND_UNARY},
        [ATTNKIT_STEP_SILU] = {"silu", ATTNKIT_STEP_KIND_UNARY},
        [ATTNKIT_STEP_SIGMOID] = {"sigmoid", ATTNKIT_STEP_KIND_UNARY},
        [ATTNKIT_STEP_SOFTPLUS] = {"softplus", ATTNKIT_STEP_KIND_UNARY},
        [ATTNKIT_STEP_TANH] = {"tanh", ATTNKIT_STEP_KIND_UNARY},
        [ATTNKIT_STEP_EXP] = {"exp", ATTNKIT_STEP_KIND_UNARY},
        [ATTNKIT_STEP_ERF] = {"erf", ATTNKIT_STEP_KIND_UNARY},
        [ATTNKIT_STEP_FLOOR] = {"floor", ATTNKIT_STEP_KIND_UNARY},
        [ATTNKIT_STEP_STORE] = {"store", ATTNKIT_STEP_KIND_OUTPUT},
    };
    return &table[(uint32_t)op < AK_STEP_COUNT ? op : 0];
}

AK_INLINE attnkit_step_kind ak_step_kind(int32_t op) { return ak_step_traits_of(op)->kind; }

#endif
