#include "dispatch/openmp/openmp.h"

#include "dispatch/openmp/deputy.h"
#include "dispatch/openmp/fork.h"
#include "dispatch/openmp/places.h"
#include "dispatch/openmp/room.h"
#include "dispatch/openmp/team.h"

void ak_openmp_load(void)
{
    ak_find_places();
    ak_read_stack_size();
    ak_prepare_teams();
    ak_watch_forks();
}

void ak_openmp_run(int32_t size, ak_member_fn run, void *work)
{
    (ak_team_may_be_lost() ? ak_deputy_run : ak_team_run)(size, run, work);
}
