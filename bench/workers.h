/* A simulation of more workers than this machine has. A host's parallel_for runs every task on the
 * calling thread, times it, and deals the times out in order, each to the clock that is least far
 * on.
 *
 * It shows how evenly a call is cut up, and what the cutting costs. It knows nothing of shared
 * memory bandwidth, of traffic between caches, or of waking threads. */
#ifndef BENCH_WORKERS_H
#define BENCH_WORKERS_H

#include "bench/rows.h"

/* Prints a Markdown table, with a line for each row that matches. */
void bench_simulate_rows(int32_t workers, char **patterns);

#endif
