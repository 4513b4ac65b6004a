#include "backend.h"

#include <stdlib.h>

#include "fusion.h"
#include "plan.h"

typedef struct {
    team team;
    plan plan;
    int32_t threads; /* for the next graph */
    struct ggml_backend handle;
} state;

static const char *get_name(ggml_backend_t backend)
{
    (void)backend;
    return NAME;
}

static void destroy(ggml_backend_t backend)
{
    state *s = backend->context;
    plan_release(&s->plan);
    team_release(&s->team);
    free(s);
}

static enum ggml_status graph_compute(ggml_backend_t backend, struct ggml_cgraph *graph)
{
    state *s = backend->context;
    if (!team_set_threads(&s->team, s->threads))
        return GGML_STATUS_ALLOC_FAILED;
    return plan_compute(&s->plan, &s->team, graph);
}

static void graph_optimize(ggml_backend_t backend, struct ggml_cgraph *graph,
                           struct ggml_backend_graph_optimize_params *params)
{
    (void)backend;
    fusion_keep_inputs(graph, params);
}

ggml_backend_t backend_create(ggml_backend_dev_t device, const char *params)
{
    (void)params;
    static ggml_guid guid = {0x5d, 0x0b, 0x91, 0xe4, 0x37, 0xc8, 0x4a, 0x62,
                             0xb1, 0x7e, 0x29, 0xf3, 0x86, 0x0c, 0xda, 0x45};
    state *s = aligned_alloc(alignof(state), sizeof *s);
    if (!s)
        return NULL;
    *s = (state){.threads = GGML_DEFAULT_N_THREADS,
                 .handle = {.guid = &guid,
                            .iface = {.get_name = get_name,
                                      .free = destroy,
                                      .graph_compute = graph_compute,
                                      .graph_optimize = graph_optimize},
                            .device = device,
                            .context = s}};
    if (team_init(&s->team))
        return &s->handle;
    destroy(&s->handle);
    return NULL;
}

void backend_set_threads(ggml_backend_t backend, int threads)
{
    state *s = backend->context;
    s->threads = threads;
}

void backend_set_abort_callback(ggml_backend_t backend, ggml_abort_callback callback, void *data)
{
    const state *s = backend->context;
    const ggml_backend_set_abort_callback_t set =
        host_cpu_function("ggml_backend_set_abort_callback");
    set(s->team.cpu, callback, data);
}
