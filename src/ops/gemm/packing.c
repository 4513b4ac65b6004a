/* Packing weights, and unpacking them. */
#include "core/args.h"
#include "core/error.h"
#include "core/operands.h"
#include "dispatch/call.h"
#include "ops/gemm/weights.h"

_Static_assert(sizeof(attnkit_pack_weights_args) == sizeof(attnkit_tensor) + 16,
               "implicit padding");
_Static_assert(sizeof(attnkit_unpack_weights_args) == sizeof(attnkit_tensor) + 16,
               "implicit padding");

/* A move between plain weights and packed ones, in either direction. A task is a slab. */
typedef struct {
    const ak_gemm_kernel *kernel;
    void (*move)(const ak_gemm_source *packed, const ak_gemm_source *plain);
    attnkit_tensor plain;
    attnkit_packed_weights header;
    int64_t slabs; /* of each matrix */
} move_job;

static char *matrix_at(const attnkit_tensor *t, int64_t batch)
{
    char *matrix = t->data;
    for (int32_t axis = t->rank - 3; axis >= 0; batch /= t->shape[axis--])
        matrix += batch % t->shape[axis] * t->strides[axis];
    return matrix;
}

static void move_slab(void *opaque, int64_t task, int32_t worker)
{
    (void)worker;
    const move_job *job = opaque;
    const ak_gemm_kernel *kernel = job->kernel;
    const ak_gemm_source whole = ak_gemm_source_of(&job->plain, job->header.was_transposed);
    const ak_gemm_layout layout = kernel->layout(whole.dtype, whole.depth);
    const int64_t first = task % job->slabs * kernel->slab_width;
    const int64_t end = ak_min(first + kernel->slab_width, whole.width);
    char *plain_matrix = matrix_at(&job->plain, task / job->slabs);
    char *packed_matrix = matrix_at(&job->header.b, task / job->slabs);

    ak_gemm_source plain = whole;
    ak_gemm_source packed = {
        .dtype = whole.dtype, .is_packed = true, .n_stride = layout.column_bytes};
    for (int64_t k = 0; k < whole.depth; k += AK_GEMM_SLICE)
        for (int64_t column = first; column < end; column += kernel->panel_width) {
            plain.data = plain_matrix + ak_elements(whole.dtype, k) * whole.k_stride +
                         column * whole.n_stride;
            packed.data = packed_matrix + k / AK_GEMM_SLICE * layout.slice_bytes +
                          column * layout.column_bytes;
            packed.depth = plain.depth = ak_min(AK_GEMM_SLICE, whole.depth - k);
            packed.width = plain.width = ak_min(kernel->panel_width, end - column);
            job->move(&packed, &plain);
        }
}

static void move_all(const ak_call *call, move_job *job)
{
    ak_note_kernel(job->kernel->head.name);
    if (ak_is_empty(&job->plain))
        return;
    const int64_t columns = ak_gemm_source_of(&job->plain, job->header.was_transposed).width;
    int64_t tasks = job->slabs = ak_ceil_div(columns, job->kernel->slab_width);
    for (int32_t axis = 0; axis < job->plain.rank - 2; axis++)
        tasks *= job->plain.shape[axis];
    ak_parallel_for(call, ak_workers_for(call, 2 * job->header.bytes * AK_WORK_PER_BYTE), move_slab,
                    job, tasks);
}

/* Fills in all of the job that follows from b's shape and dtype. */
static attnkit_status plan_packing(move_job *job, const ak_call *call, const void *given)
{
    attnkit_pack_weights_args args;
    ak_precision precision = AK_PRECISION_F32;
    AK_TRY(ak_read_args("args", &args, sizeof args, given));
    AK_TRY(ak_check_reserved(args.reserved, sizeof args.reserved));
    AK_TRY(ak_read_precision(args.precision, &precision));
    AK_TRY(ak_gemm_check_b(&args.b, args.transpose_b));
    ak_gemm_source matrix = ak_gemm_source_of(&args.b, args.transpose_b);
    matrix.is_packed = true;
    const ak_gemm_kernel *kernel = ak_gemm_choose(call->kernels, precision, &matrix, 0);
    *job = (move_job){.kernel = kernel,
                      .move = kernel->pack,
                      .plain = args.b,
                      .header = {.magic = AK_WEIGHTS_MAGIC,
                                 .isa = call->kernels->isa,
                                 .precision = precision,
                                 .was_transposed = args.transpose_b,
                                 .b = args.b}};
    while (call->kernels->gemm->ranked[job->header.rank] != kernel)
        job->header.rank++;

    attnkit_tensor *b = &job->header.b;
    const int64_t column_bytes = kernel->layout(matrix.dtype, matrix.depth).column_bytes;
    b->strides[b->rank - 2 + args.transpose_b] = ak_element_bytes(matrix.dtype);
    b->strides[b->rank - 1 - args.transpose_b] = column_bytes;
    int64_t bytes = ak_size_mul(ak_round_up(matrix.width, kernel->panel_width), column_bytes);
    for (int32_t axis = b->rank - 3; axis >= 0; axis--) {
        b->strides[axis] = b->shape[axis] == 1 ? 0 : bytes;
        bytes = ak_size_mul(bytes, b->shape[axis]);
    }
    if (bytes > AK_MAX_EXTENT - AK_WEIGHTS_HEADER_BYTES - AK_CACHE_LINE)
        return AK_FAIL(ATTNKIT_ERROR_LIMIT,
                       "b: shape %s, once packed, overflows the limit of %" PRId64 " bytes",
                       ak_format_shape(b->rank, b->shape).text, AK_MAX_EXTENT);
    job->header.bytes = AK_WEIGHTS_HEADER_BYTES + bytes;
    return ATTNKIT_OK;
}

static size_t size_at_any_alignment(const move_job *job)
{
    return (size_t)(job->header.bytes + AK_CACHE_LINE - 1);
}

typedef struct {
    const attnkit_pack_weights_args *args;
    void *memory;
    size_t size;
    const attnkit_packed_weights **packed;
} pack_request;

static attnkit_status run_packing(const ak_call *call, const void *opaque)
{
    const pack_request *request = opaque;
    move_job job;
    AK_TRY(plan_packing(&job, call, request->args));
    if (!request->memory || !request->packed)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "%s: is null",
                       request->memory ? "packed" : "memory");
    if (request->size < size_at_any_alignment(&job))
        return AK_FAIL(ATTNKIT_ERROR_MEMORY,
                       "memory: has %" PRIu64 " bytes, but these weights need %" PRIu64,
                       (uint64_t)request->size, (uint64_t)size_at_any_alignment(&job));
    char *start = ak_align_to_line(request->memory);
    attnkit_tensor bytes;
    ak_view_bytes(&bytes, start, job.header.bytes);
    const ak_operand operands[] = {{"b", &job.plain, false, NULL}, {"memory", &bytes, true, NULL}};
    AK_TRY(ak_check_operands(operands, AK_COUNT_OF(operands)));

    job.header.b.data = start + AK_WEIGHTS_HEADER_BYTES;
    memcpy(start, &job.header, sizeof job.header);
    move_all(call, &job);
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
    move_job job;
    AK_TRY(ak_call_describe(context, &call));
    AK_TRY(plan_packing(&job, &call, args));
    if (!size)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "size: is null");
    *size = size_at_any_alignment(&job);
    return ATTNKIT_OK;
}

static attnkit_status run_unpacking(const ak_call *call, const void *given)
{
    attnkit_unpack_weights_args args;
    const ak_gemm_kernel *kernel;
    AK_TRY(ak_read_args("args", &args, sizeof args, given));
    AK_TRY(ak_open_weights(args.packed_b, call->kernels, &kernel));
    move_job job = {
        .kernel = kernel, .move = kernel->unpack, .plain = args.out, .header = *args.packed_b};
    const attnkit_tensor *b = &job.header.b;
    AK_TRY(ak_check_form("out", &job.plain, 1U << b->dtype, AK_ANY_RANK));
    AK_TRY(ak_check_shape("out", &job.plain, b->rank, b->shape));
    attnkit_tensor bytes;
    ak_view_bytes(&bytes, args.packed_b, job.header.bytes);
    const ak_operand operands[] = {{"packed_b", &bytes, false, NULL},
                                   {"out", &job.plain, true, NULL}};
    AK_TRY(ak_check_operands(operands, AK_COUNT_OF(operands)));
    move_all(call, &job);
    return ATTNKIT_OK;
}

attnkit_status attnkit_unpack_weights(attnkit_context *context,
                                      const attnkit_unpack_weights_args *args)
{
    return ak_call_run(context, run_unpacking, args);
}
