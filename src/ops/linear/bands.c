#include "ops/linear/bands.h"

#include "core/divide.h"

/* Takes up to `most` units, for as long as they have one length. */
static void gather_units(ak_band_walk *walk, ak_linear_band *band, int64_t most)
{
    const int64_t largest = ak_min(most, walk->end - walk->index);
    for (band->count = 0; band->count < largest; band->count++, walk->index++) {
        band->units[band->count] = ak_linear_unit_at(walk->job, walk->index);
        if (band->units[band->count].length != band->units[0].length)
            break;
    }
}

/* A unit of a few tokens goes alone, so that each leg finds the last one's state in cache. */
static void gather_from_one_sequence(ak_band_walk *walk)
{
    const int64_t units_each = walk->job->heads * walk->job->parts;
    const int64_t n = ak_quotient(walk->index, units_each);
    walk->sequence = ak_linear_sequence_at(&walk->job->sequences, n);
    walk->leg = ak_before_first_leg(&walk->sequence);
    const int64_t most = walk->sequence.length <= 2 * AK_CHUNK ? 1 : walk->most_units;
    gather_units(walk, &walk->whole, ak_min(most, (n + 1) * units_each - walk->index));
    walk->whole.next_start =
        walk->index < walk->end ? ak_linear_unit_at(walk->job, walk->index).state_in : NULL;
}

static void take_next_leg(ak_band_walk *walk, ak_linear_band *band)
{
    band->count = 0;
    while (walk->leg.end == walk->sequence.length) {
        if (walk->index == walk->end)
            return;
        gather_from_one_sequence(walk);
    }
    walk->leg = ak_leg_after(&walk->job->sequences, &walk->sequence, walk->leg);
    band->first_token = walk->leg.first;
    band->all_tokens = walk->sequence.length;
    band->next_start = walk->whole.next_start;
    for (; band->count < walk->whole.count; band->count++)
        band->units[band->count] =
            ak_linear_unit_on_leg(walk->job, &walk->whole.units[band->count], &walk->leg);
}

void ak_next_band(ak_band_walk *walk, ak_linear_band *band)
{
    if (ak_present(walk->job->sequences.saves))
        take_next_leg(walk, band);
    else
        gather_units(walk, band, walk->most_units);
}
