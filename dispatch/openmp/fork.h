/* A fork copies one thread. If that had an OpenMP team, ours or the host's, libgomp would wait for
 * the lost members for ever. Threads that start in the child are sound. */
#ifndef AK_DISPATCH_OPENMP_FORK_H
#define AK_DISPATCH_OPENMP_FORK_H

#include <stdbool.h>

void ak_watch_forks(void);

/* Whether this thread came through a fork, and may have had a team before it. True of at most one
 * thread in a process. */
bool ak_team_may_be_lost(void);

#endif
