/* The whole public interface of attnkit. */
#ifndef ATTNKIT_ATTNKIT_H
#define ATTNKIT_ATTNKIT_H

#include "attnkit/attention.h"
#include "attnkit/context.h"
#include "attnkit/gemm.h"
#include "attnkit/layout.h"
#include "attnkit/linear_attention.h"
#include "attnkit/norm.h"
#include "attnkit/serving.h"
#include "attnkit/status.h"
#include "attnkit/tensor.h"

#endif
