/* rms_norm and layer_norm, value by value. The arguments are valid. */
#ifndef REFERENCE_NORM_H
#define REFERENCE_NORM_H

#include "attnkit/norm.h"

/* Each writes the residual exactly as the library must, gives float64 results in row-major order,
 * and leaves the args' `out` alone. */
void ref_rms_norm(const attnkit_rms_norm_args *args, double *out);
void ref_layer_norm(const attnkit_layer_norm_args *args, double *out);

#endif
