/* RMS and layer normalisation along the last axis, with an optional residual connection. "Float" is
 * f32, f16 or bf16, chosen per tensor. Neither operator needs a workspace.
 *
 * With `residual`, x is first added into it, in place. That sum, as stored, then takes x's place
 * in the formulas.
 *
 * docs/norms.md has the full rules. */
#ifndef ATTNKIT_NORM_H
#define ATTNKIT_NORM_H

#include "attnkit/context.h"
#include "attnkit/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct attnkit_rms_norm_args {
    uint64_t struct_size;
    attnkit_tensor x;        /* [...,D] float */
    attnkit_tensor out;      /* [...,D] float; may be the same view as x */
    attnkit_tensor weight;   /* [D] float; optional */
    attnkit_tensor residual; /* in and out: [...,D] float; optional */
    float eps;               /* the default is 1e-6 */
    bool has_eps;            /* use eps; without this it must be 0 */
    uint8_t reserved[3];     /* must be zero */
} attnkit_rms_norm_args;

/* out = x / sqrt(mean(x^2) + eps) * weight. */
ATTNKIT_API attnkit_status attnkit_rms_norm(attnkit_context *context,
                                            const attnkit_rms_norm_args *args);

typedef struct attnkit_layer_norm_args {
    uint64_t struct_size;
    attnkit_tensor x;        /* [...,D] float */
    attnkit_tensor out;      /* [...,D] float; may be the same view as x */
    attnkit_tensor weight;   /* [D] float; optional */
    attnkit_tensor bias;     /* [D] float; optional */
    attnkit_tensor residual; /* in and out: [...,D] float; optional */
    float eps;               /* the default is 1e-5 */
    bool has_eps;            /* use eps; without this it must be 0 */
    uint8_t reserved[3];     /* must be zero */
} attnkit_layer_norm_args;

/* out = d / sqrt(mean(d^2) + eps) * weight + bias, with d = x - mean(x). */
ATTNKIT_API attnkit_status attnkit_layer_norm(attnkit_context *context,
                                              const attnkit_layer_norm_args *args);

/* Each makes the checks of its operator that need only shapes, dtypes and options, with the same
 * status and message. Data and strides are not looked at. */
ATTNKIT_API attnkit_status attnkit_rms_norm_supported(const attnkit_context *context,
                                                      const attnkit_rms_norm_args *args);
ATTNKIT_API attnkit_status attnkit_layer_norm_supported(const attnkit_context *context,
                                                        const attnkit_layer_norm_args *args);

#ifdef __cplusplus
}
#endif

#endif
