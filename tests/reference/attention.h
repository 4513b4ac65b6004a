/* Softmax attention in float64, straight from its definition. */
#ifndef REFERENCE_ATTENTION_H
#define REFERENCE_ATTENTION_H

#include "attnkit/attention.h"

/* Computes what attnkit_attention would for valid `args`, with every option and serving form.
 * `out` and `lse` (which may be null) are row-major, with the shapes [B,H,Lq,Dv] and [B,H,Lq] that
 * args->out gives. The data of args->out and args->lse is not touched. */
void ref_attention(const attnkit_attention_args *args, double *out, double *lse);

#endif
