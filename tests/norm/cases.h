/* A call of either norm, so that one test body serves both. */
#ifndef NORM_CASES_H
#define NORM_CASES_H

#include "harness/choices.h"
#include "reference/norm.h"

typedef enum { RMS, LAYER, NORM_KINDS } norm_kind;

/* rms_norm takes all but the bias. */
static inline attnkit_rms_norm_args rms_args(const attnkit_layer_norm_args *args)
{
    return (attnkit_rms_norm_args){.struct_size = sizeof(attnkit_rms_norm_args),
                                   .x = args->x,
                                   .out = args->out,
                                   .weight = args->weight,
                                   .residual = args->residual,
                                   .eps = args->eps,
                                   .has_eps = args->has_eps,
                                   .reserved = {args->reserved[0]}};
}

static inline attnkit_status run_norm(norm_kind kind, attnkit_context *context,
                                      attnkit_layer_norm_args args)
{
    const attnkit_rms_norm_args rms = rms_args(&args);
    args.struct_size = sizeof args;
    return kind == RMS ? attnkit_rms_norm(context, &rms) : attnkit_layer_norm(context, &args);
}

/* Adds into the residual too. */
static inline double *expected_norm(norm_kind kind, const attnkit_layer_norm_args *args)
{
    double *expected = test_doubles_like(&args->x);
    const attnkit_rms_norm_args rms = rms_args(args);
    if (kind == RMS)
        ref_rms_norm(&rms, expected);
    else
        ref_layer_norm(args, expected);
    return expected;
}

#endif
