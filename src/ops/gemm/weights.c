/* Packing weights, and opening packed ones. */
#include "ops/gemm/weights.h"

#include "core/args.h"
#include "core/error.h"
#include "core/operands.h"
#include "core/row_kernels.h"
#include "dispatch/call.h"
#include "ops/gemm/problem.h"

_Static_assert(sizeof(attnkit_pack_weights_args) == sizeof(attnkit_tensor) + 16,
               "implicit padding");

#define WEIGHTS_MAGIC UINT64_C(0x7468676965776B61)

struct attnkit_packed_weights {
    uint64_t magic;
    int64_t bytes; /* of the header and the panels */
    int32_t isa;
    bool was_transposed;
    attnkit_tensor b; /* its data and its last two strides are those of the first panel */
};

enum { HEADER_BYTES = 3 * AK_CACHE_LINE };
_Static_assert(sizeof(attnkit_packed_weights) <= HEADER_BYTES, "the header outgrew its room");

/* Values of K that go through the stack at a time. */
enum { STAGED_DEPTH = 32 };

typedef struct {
    const attnkit_pack_weights_args *args;
    void *memory;
    size_t size;
    const attnkit_packed_weights **packed;
} pack_request;

typedef struct {
    const ak_kernels *kernels;
    const ak_gemm_kernels *gemm; /* for b's columns */
    attnkit_tensor b;
    attnkit_packed_weights header;
    int64_t batches, groups;
} pack_job;

static attnkit_tensor view_of_bytes(const void *data, int64_t bytes)
{
    return (attnkit_tensor){
        .data = (void *)data, .dtype = ATTNKIT_BOOL, .rank = 1, .shape = {bytes}, .strides = {1}};
}

attnkit_status ak_open_weights(const attnkit_packed_weights *packed, attnkit_isa isa,
                               bool transpose_b, attnkit_tensor *b, attnkit_tensor *bytes)
{
    if ((uintptr_t)packed % AK_CACHE_LINE != 0 || packed->magic != WEIGHTS_MAGIC ||
        packed->b.data != (const char *)packed + HEADER_BYTES)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "packed_b: %p is not where attnkit_pack_weights put packed weights",
                       (const void *)packed);
    if (packed->isa != (int32_t)isa)
        return AK_FAIL(ATTNKIT_ERROR_UNSUPPORTED,
                       "packed_b: was packed for %s, but this call runs on %s",
                       attnkit_isa_name(packed->isa), attnkit_isa_name(isa));
    if (transpose_b && !packed->was_transposed)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "transpose_b: cannot transpose packed weights; set it when packing them");
    *b = packed->b;
    *bytes = view_of_bytes(packed, packed->bytes);
    return ATTNKIT_OK;
}

/* Fills in all of the job that follows from b's shape and dtype. */
static attnkit_status plan_packing(pack_job *job, const ak_call *call, const void *given)
{
    attnkit_pack_weights_args args;
    AK_TRY(ak_read_args("args", &args, sizeof args, given));
    AK_TRY(ak_check_reserved(args.reserved, sizeof args.reserved));
    AK_TRY(ak_gemm_check_matrix("b", &args.b));
    if (args.transpose_b)
        ak_gemm_transpose(&args.b);
    *job = (pack_job){.kernels = call->kernels, .b = args.b, .batches = 1};

    attnkit_tensor panels = args.b;
    const int32_t last = panels.rank - 1;
    job->gemm = ak_gemm_kernels_for(call->kernels->gemm, panels.shape[last], true);
    int64_t bytes = ak_size_mul(ak_gemm_padded_columns(job->gemm, panels.shape[last]),
                                panels.shape[last - 1] * ak_element_bytes(panels.dtype));
    panels.strides[last] = ak_element_bytes(panels.dtype);
    panels.strides[last - 1] = job->gemm->panel_width * panels.strides[last];
    for (int32_t axis = last - 2; axis >= 0; axis--) {
        panels.strides[axis] = panels.shape[axis] == 1 ? 0 : bytes;
        bytes = ak_size_mul(bytes, panels.shape[axis]);
        job->batches *= panels.shape[axis];
    }
    if (bytes > AK_MAX_EXTENT - HEADER_BYTES - AK_CACHE_LINE)
        return AK_FAIL(ATTNKIT_ERROR_LIMIT,
                       "b: shape %s, once packed, overflows the limit of %" PRId64 " bytes",
                       ak_format_shape(panels.rank, panels.shape).text, AK_MAX_EXTENT);
    job->groups = bytes ? ak_ceil_div(panels.shape[last], job->gemm->group_width) : 0;
    job->header = (attnkit_packed_weights){WEIGHTS_MAGIC, HEADER_BYTES + bytes, call->kernels->isa,
                                           args.transpose_b, panels};
    return ATTNKIT_OK;
}

static size_t size_at_any_alignment(const pack_job *job)
{
    return (size_t)(job->header.bytes + AK_CACHE_LINE - 1);
}

static char *matrix_at(const attnkit_tensor *t, int64_t batch)
{
    char *matrix = t->data;
    for (int32_t axis = t->rank - 3; axis >= 0; batch /= t->shape[axis--])
        matrix += batch % t->shape[axis] * t->strides[axis];
    return matrix;
}

/* Values pass through f32, which holds every 16-bit value exactly. */
static void pack_group(void *opaque, int64_t task, int32_t worker)
{
    (void)worker;
    const pack_job *job = opaque;
    const int32_t last = job->b.rank - 1;
    const int64_t depth = job->b.shape[last - 1];
    const int64_t size = ak_element_bytes(job->b.dtype);
    const int64_t panel_width = job->gemm->panel_width;
    const int64_t first = task % job->groups * job->gemm->group_width;
    const int64_t end = ak_min(first + job->gemm->group_width, job->b.shape[last]);
    const char *from = matrix_at(&job->b, task / job->groups);
    char *to = matrix_at(&job->header.b, task / job->groups);

    float staged[STAGED_DEPTH * AK_GEMM_MAX_PANEL];
    ak_gemm_source source = {.dtype = job->b.dtype,
                             .k_stride = job->b.strides[last - 1],
                             .n_stride = job->b.strides[last]};
    for (int64_t k = 0; k < depth; k += STAGED_DEPTH)
        for (int64_t column = first; column < end; column += panel_width) {
            source.data = from + k * source.k_stride + column * source.n_stride;
            source.depth = ak_min(STAGED_DEPTH, depth - k);
            source.width = ak_min(panel_width, end - column);
            job->gemm->pack(staged, &source);
            char *run = to + (column * depth + k * panel_width) * size;
            const ak_row_format format = {source.dtype, source.depth * panel_width, size};
            job->kernels->row->store(&run, 1, &format, staged, format.width);
        }
}

static attnkit_status run_packing(const ak_call *call, const void *opaque)
{
    const pack_request *request = opaque;
    pack_job job;
    AK_TRY(plan_packing(&job, call, request->args));
    if (!request->memory || !request->packed)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "%s: is null",
                       request->memory ? "packed" : "memory");
    if (request->size < size_at_any_alignment(&job))
        return AK_FAIL(ATTNKIT_ERROR_MEMORY,
                       "memory: has %" PRIu64 " bytes, but these weights need %" PRIu64,
                       (uint64_t)request->size, (uint64_t)size_at_any_alignment(&job));
    char *start = ak_align_to_line(request->memory);
    attnkit_tensor bytes = view_of_bytes(start, job.header.bytes);
    const ak_operand operands[] = {{"b", &job.b, false, NULL}, {"memory", &bytes, true, NULL}};
    AK_TRY(ak_check_operands(operands, AK_COUNT_OF(operands)));

    job.header.b.data = start + HEADER_BYTES;
    memcpy(start, &job.header, sizeof job.header);
    ak_parallel_for(call, ak_workers_for(call, 2 * job.header.bytes * AK_WORK_PER_BYTE), pack_group,
                    &job, job.batches * job.groups);
    *request->packed = (const attnkit_packed_weights *)start;
    return ATTNKIT_OK;
}

attnkit_status attnkit_pack_weights(attnkit_context *context, const attnkit_pack_weights_args *args,
                                    void *memory, size_t size,
                                    const attnkit_packed_weights **packed)
{
    const pack_request request = {args, memory, size, packed};
    return ak_call_run(context, run_packing, &request);
}

attnkit_status attnkit_pack_weights_size(const attnkit_context *context,
                                         const attnkit_pack_weights_args *args, size_t *size)
{
    ak_call call;
    pack_job job;
    AK_TRY(ak_call_describe(context, &call));
    AK_TRY(plan_packing(&job, &call, args));
    if (!size)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "size: is null");
    *size = size_at_any_alignment(&job);
    return ATTNKIT_OK;
}
