/* Everything that a test file needs.
 *
 * Variables that steer a run:
 *   ATTNKIT_TEST_ISA       run kernel tests on this ISA alone, and fail unless it is the default
 *   ATTNKIT_TEST_FEATURES  fail unless just these CPU features are in use, in their order
 *   ATTNKIT_TEST_EFFORT    percentage of the usual rounds, below 100 for emulators
 *   ATTNKIT_TEST_SEED      added to every random seed */
#ifndef HARNESS_HARNESS_H
#define HARNESS_HARNESS_H

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "attnkit/attnkit.h"
#include "harness/arena.h"
#include "harness/check.h"
#include "harness/compare.h"
#include "harness/isas.h"
#include "harness/random.h"
#include "harness/tensors.h"
#include "reference/values.h"

#endif
