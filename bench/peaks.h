/* The peak of each kernel's arithmetic. */
#ifndef BENCH_PEAKS_H
#define BENCH_PEAKS_H

#include "core/descriptor.h"

/* Runs the multiply-adds that a kernel of this ISA, features and precision is built on, with
 * nothing else, and returns how many operations that was. */
typedef double (*peak_loop)(int64_t iterations);

/* Null for f32, and for scalar code, which are held against the FMA peak. */
peak_loop narrow_peak_loop(attnkit_isa isa, const ak_descriptor *kernel);

/* The fastest loop that these features allow among those of exactly this class, or null. */
peak_loop fastest_peak_loop(attnkit_isa isa, uint64_t features, ak_precision precision);

#endif
