#include "dispatch/openmp/deputy.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

#include "dispatch/openmp/team.h"

enum {
    YIELDS_BEFORE_SLEEP = 1000, /* some hundreds of microseconds: the gap between a model's calls */
    IDLE_SECONDS = 2,           /* then it ends, or it would keep a finished process alive */
};

typedef enum { ABSENT, IDLE, ASKED, BUSY } deputy_state;

typedef struct {
    int32_t size, first_member;
    ak_member_fn run;
    void *work;
} request;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static _Atomic deputy_state state;
static request *asked;
static int32_t warm_size; /* of the team that the deputy has led */

static bool change(deputy_state from, deputy_state to)
{
    return atomic_compare_exchange_strong(&state, &from, to);
}

static void wake_sleeper(void)
{
    pthread_mutex_lock(&lock);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

/* Returns after about IDLE_SECONDS at the latest. */
static void wait_while(deputy_state current)
{
    for (int i = 0; i < YIELDS_BEFORE_SLEEP && state == current; i++)
        sched_yield();
    if (state != current)
        return;
    const struct timespec deadline = {.tv_sec = time(NULL) + IDLE_SECONDS};
    pthread_mutex_lock(&lock);
    while (state == current && pthread_cond_timedwait(&changed, &lock, &deadline) == 0) {
    }
    pthread_mutex_unlock(&lock);
}

static void run_member(void *opaque, int32_t member)
{
    const request *r = opaque;
    r->run(r->work, r->first_member + member);
}

static void *serve(void *unused)
{
    for (time_t last_call = time(NULL);;) {
        wait_while(IDLE);
        if (change(ASKED, BUSY)) {
            ak_team_run(asked->size - asked->first_member, run_member, asked);
            state = IDLE;
            wake_sleeper();
            last_call = time(NULL);
        } else if (time(NULL) - last_call >= IDLE_SECONDS && change(IDLE, ABSENT)) {
            return unused;
        }
    }
}

static bool ask(request *r)
{
    asked = r;
    if (change(IDLE, ASKED)) {
        wake_sleeper();
        return true;
    }
    warm_size = 0;
    state = ASKED;
    pthread_t thread;
    if (!ak_start_thread(&thread, serve)) {
        state = ABSENT;
        return false;
    }
    pthread_detach(thread);
    return true;
}

void ak_deputy_run(int32_t size, ak_member_fn run, void *work)
{
    /* Where OpenMP binds threads, the deputy gets this one's CPU, and so does its share. */
    const bool takes_part = omp_get_proc_bind() == omp_proc_bind_false;
    request r = {size, takes_part, run, work};
    const bool has_deputy = ask(&r);
    if (takes_part || !has_deputy)
        run(work, 0);
    /* All may be done before it wakes. A new team is waited for, so that one call warms it up. */
    if (takes_part && size == warm_size)
        change(ASKED, IDLE);
    warm_size = size;
    for (deputy_state now; (now = state) == ASKED || now == BUSY;)
        wait_while(now);
    asked = NULL;
}

void ak_deputy_after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&changed, NULL);
    state = ABSENT;
}
