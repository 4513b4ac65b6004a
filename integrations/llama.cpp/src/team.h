/* Runs attnkit's tasks on ggml's own threads.
 *
 * A call into attnkit is a custom node in a graph that ggml's CPU back end computes. Its first
 * thread makes the call, and the others take that call's tasks until it returns. So a whole graph
 * is one parallel region, as without the plug-in, and there is no second pool. */
#ifndef GGML_ATTNKIT_TEAM_H
#define GGML_ATTNKIT_TEAM_H

#include <stdalign.h>
#include <stdatomic.h>

#include "host.h"

typedef struct team team;
typedef struct team_node team_node;
typedef attnkit_status (*team_call_fn)(team_node *node);

/* The first member of a struct that holds the call's arguments. It must not move once set up. */
struct team_node {
    struct ggml_tensor tensor; /* stands in the graph */
    team *team;
    team_call_fn call;
};

/* Idle threads watch the first cache line, so what each task writes is on another. */
struct team {
    alignas(64) _Atomic int64_t unclaimed; /* tasks; late threads take it below 0 */
    _Atomic(const team_node *) ended;      /* the latest node whose call has returned */
    attnkit_task_fn run;
    void *job;
    int64_t task_count;

    ggml_backend_t cpu;
    attnkit_context *context; /* for use within a node's call */
    int32_t threads;
    attnkit_status status; /* of the first call that failed; later ones are skipped */

    alignas(64) _Atomic int64_t unfinished;
};

/* Both return false if there is no memory. */
bool team_init(team *t);
bool team_set_threads(team *t, int32_t threads);
void team_release(team *t);

void team_node_init(team_node *node, team *t, team_call_fn call);

/* Computes a graph that may hold the tensors of this team's nodes. */
enum ggml_status team_compute(team *t, struct ggml_cgraph *graph);

/* Computes one node. */
enum ggml_status team_call(team_node *node);

/* Within a node's call: an attnkit_parallel_for_fn, whose user data is the team. */
void team_parallel_for(void *user_data, attnkit_task_fn run, void *job, int64_t task_count);

#endif
