/* Which kernel tables this build has and this CPU runs. */
#ifndef AK_DISPATCH_ISA_H
#define AK_DISPATCH_ISA_H

#include "core/kernels.h"

/* The table of `isa` with all its features that this CPU has, or null if it cannot run here. */
const ak_kernels *ak_kernels_for(attnkit_isa isa);

/* The widest table that runs here. */
const ak_kernels *ak_best_kernels(void);

/* A copy that uses neither `features` nor those that depend on them. */
ak_kernels ak_kernels_without(const ak_kernels *kernels, uint32_t features);

#endif
