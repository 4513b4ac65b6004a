/* Walking a task's units as bands. Under save_slots, a band is one leg of units of one sequence. */
#ifndef AK_OPS_LINEAR_BANDS_H
#define AK_OPS_LINEAR_BANDS_H

#include "ops/linear/unit.h"

/* Units of the same length, whose states come from the same view and go to the same view. */
typedef struct {
    int64_t count;
    ak_linear_unit units[AK_MAX_LINEAR_BAND];

    /* Under save_slots: the leg's place in its sequence, and the state that the task's next unit
     * starts from, if there is one. */
    int64_t first_token, all_tokens;
    const char *next_start;
} ak_linear_band;

typedef struct {
    const ak_linear_job *job;
    int64_t index, end; /* the units still to gather */
    int64_t most_units; /* in a band */

    /* Under save_slots: the units that are on their way, and the leg that they took last. */
    ak_linear_band whole;
    ak_linear_sequence sequence;
    ak_linear_leg leg;
} ak_band_walk;

static inline void ak_start_bands(ak_band_walk *walk, const ak_linear_job *job, int64_t first,
                                  int64_t end, int64_t most_units)
{
    walk->job = job;
    walk->index = first;
    walk->end = end;
    walk->most_units = most_units;
    walk->sequence.length = walk->leg.end = 0;
}

/* The band after the last has no units. */
void ak_next_band(ak_band_walk *walk, ak_linear_band *band);

#endif
