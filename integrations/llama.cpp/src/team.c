#include "team.h"

#include <sched.h>
#include <unistd.h>

/* A wait of tens of microseconds may mean that the awaited thread has no core. After about a
 * millisecond a nap adds little to it, and spares a container's quota. */
enum { SPINS = 1000, YIELDS = 2000, NAP_MICROSECONDS = 20 };

static void wait_a_moment(int32_t *rounds)
{
    if (*rounds == SPINS + YIELDS) {
        usleep(NAP_MICROSECONDS);
        return;
    }
    if (++*rounds > SPINS) {
        sched_yield();
        return;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* A job stays in place until its tasks are finished, so it is read only after claiming one. */
static bool take_tasks(team *t, int32_t worker)
{
    if (t->unclaimed <= 0)
        return false;
    for (int64_t left; (left = t->unclaimed--) > 0; t->unfinished--)
        t->run(t->job, t->task_count - left, worker);
    return true;
}

void team_parallel_for(void *user_data, attnkit_task_fn run, void *job, int64_t task_count)
{
    team *t = user_data;
    t->run = run;
    t->job = job;
    t->task_count = task_count;
    t->unfinished = task_count;
    t->unclaimed = task_count;
    take_tasks(t, 0);
    for (int32_t rounds = 0; t->unfinished > 0;)
        wait_a_moment(&rounds);
}

/* ggml calls this on each of its threads, and has a barrier after it. */
static void attend(struct ggml_tensor *tensor, int thread, int threads, void *user_data)
{
    (void)tensor, (void)threads;
    team_node *node = user_data;
    team *t = node->team;
    if (thread == 0) {
        if (t->status == ATTNKIT_OK && (t->status = node->call(node)) != ATTNKIT_OK)
            GGML_LOG_ERROR(NAME ": %s: %s\n", attnkit_status_name(t->status), attnkit_last_error());
        t->ended = node;
        return;
    }
    for (int32_t rounds = 0; thread < t->threads && t->ended != node;)
        if (take_tasks(t, thread))
            rounds = 0;
        else
            wait_a_moment(&rounds);
}

void team_node_init(team_node *node, team *t, team_call_fn call)
{
    *node = (team_node){.tensor = {.type = GGML_TYPE_F32,
                                   .ne = {1, 1, 1, 1},
                                   .op = GGML_OP_CUSTOM,
                                   .flags = GGML_TENSOR_FLAG_COMPUTE},
                        .team = t,
                        .call = call};
    const struct ggml_custom_op_params params = {attend, GGML_N_TASKS_MAX, node};
    ggml_set_op_params(&node->tensor, &params, sizeof params);
}

enum ggml_status team_compute(team *t, struct ggml_cgraph *graph)
{
    t->ended = NULL;
    t->status = ATTNKIT_OK;
    const enum ggml_status status = ggml_backend_graph_compute(t->cpu, graph);
    if (t->status == ATTNKIT_OK)
        return status;
    return t->status == ATTNKIT_ERROR_MEMORY ? GGML_STATUS_ALLOC_FAILED : GGML_STATUS_FAILED;
}

enum ggml_status team_call(team_node *node)
{
    struct ggml_tensor *tensor = &node->tensor;
    struct ggml_cgraph graph = {.n_nodes = 1, .nodes = &tensor};
    return team_compute(node->team, &graph);
}

bool team_set_threads(team *t, int32_t threads)
{
    threads = MAX(1, MIN(threads, ATTNKIT_MAX_THREADS));
    if (threads == t->threads)
        return true;
    const attnkit_context_options options = {.struct_size = sizeof options,
                                             .threads = threads,
                                             .parallel_for = team_parallel_for,
                                             .user_data = t};
    attnkit_context *former = t->context;
    if (attnkit_context_create(&options, &t->context) != ATTNKIT_OK)
        return false;
    attnkit_context_destroy(former);
    t->threads = threads;
    const ggml_backend_set_n_threads_t set = host_cpu_function("ggml_backend_set_n_threads");
    set(t->cpu, threads);
    return true;
}

bool team_init(team *t)
{
    *t = (team){.cpu = ggml_backend_dev_init(host_cpu(), NULL)};
    return t->cpu && team_set_threads(t, GGML_DEFAULT_N_THREADS);
}

void team_release(team *t)
{
    attnkit_context_destroy(t->context);
    ggml_backend_free(t->cpu);
}
