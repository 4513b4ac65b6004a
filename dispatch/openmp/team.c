#include "dispatch/openmp/team.h"

#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "dispatch/openmp/places.h"
#include "dispatch/openmp/room.h"

/* What is known of one leader's team. The host shares it and may shrink it between our calls, so
 * each member, the leader too, holds the roster under a key until its thread ends. */
typedef struct {
    _Atomic int32_t members;
    int32_t size; /* in our latest region; those above it are on their way out */
} roster;

static pthread_key_t roster_key;
static bool has_roster_key;

/* Held from trying the room until OpenMP's threads have taken it. */
static pthread_mutex_t growth = PTHREAD_MUTEX_INITIALIZER;

static void leave(void *opaque)
{
    roster *team = opaque;
    if (team && --team->members == 0)
        free(team);
}

static bool join(roster *team)
{
    roster *former = pthread_getspecific(roster_key);
    if (pthread_setspecific(roster_key, team) != 0)
        return false;
    team->members++;
    leave(former);
    return true;
}

void ak_prepare_teams(void) { has_roster_key = pthread_key_create(&roster_key, leave) == 0; }
void ak_teams_after_fork(void) { pthread_mutex_init(&growth, NULL); }

/* Null if there is no memory for one. */
static roster *own_roster(void)
{
    roster *team = has_roster_key ? pthread_getspecific(roster_key) : NULL;
    if (team || !has_roster_key)
        return team;
    team = calloc(1, sizeof *team);
    if (team && join(team))
        return team;
    free(team);
    return NULL;
}

/* Runs on `present` threads and as many more as there is room for. `team` may be null. */
static void grow_and_run(roster *team, int32_t present, int32_t size, ak_member_fn run, void *work)
{
    pthread_mutex_lock(&growth);
    size = present + ak_room_for_threads(size - present);
    if (size == 1) {
        pthread_mutex_unlock(&growth);
        run(work, 0);
        return;
    }
#pragma omp parallel num_threads(size)
    {
        const int32_t member = omp_get_thread_num();
        if (member == 0) {
            pthread_mutex_unlock(&growth);
            if (team)
                team->size = omp_get_num_threads();
        } else {
            ak_spread_over_places();
            if (team)
                join(team);
        }
        run(work, member);
    }
}

void ak_team_run(int32_t size, ak_member_fn run, void *work)
{
    size = (int32_t)ak_min(size, omp_get_thread_limit());
    if (size == 1 || omp_get_active_level() >= omp_get_max_active_levels()) {
        run(work, 0);
        return;
    }
    /* Within a region of the host's, libgomp starts new threads each time. */
    roster *team = omp_get_level() == 0 ? own_roster() : NULL;
    const int32_t present = team ? (int32_t)ak_clamp(team->size, 1, team->members) : 1;
    if (present < size) {
        grow_and_run(team, present, size, run, work);
        return;
    }
    if (team)
        team->size = size;
#pragma omp parallel num_threads(size)
    run(work, omp_get_thread_num());
}

bool ak_start_thread(pthread_t *thread, void *(*run)(void *))
{
    pthread_mutex_lock(&growth);
    const bool started = pthread_create(thread, NULL, run, NULL) == 0;
    pthread_mutex_unlock(&growth);
    return started;
}
