/* Each of GEMM's kernels on one part of packed weights, without the rounding of `a`. */
#include <stdio.h>

#include "bench/kernels.h"
#include "core/gemm_kernels.h"
#include "core/tensor.h"

typedef struct {
    ak_gemm_route route;
    ak_gemm_product product;
} part;

static attnkit_status run_part(const void *args)
{
    const part *p = args;
    p->route.multiply(&p->product);
    return ATTNKIT_OK;
}

static ak_gemm_source packed_part(const ak_gemm_kernel *kernel, int32_t dtype, int64_t width)
{
    const attnkit_tensor t = bench_tensor(dtype, DIMS(kernel->panel_width, AK_GEMM_SLICE));
    const ak_gemm_source plain = {t.data,     dtype,        false,       AK_GEMM_SLICE,
                                  t.shape[0], t.strides[1], t.strides[0]};
    ak_gemm_source panel = plain;
    panel.is_packed = true;
    panel.n_stride = kernel->layout(dtype, AK_GEMM_SLICE).column_bytes;
    char *panels = bench_alloc(width * panel.n_stride);
    for (int64_t column = 0; column < width; column += kernel->panel_width) {
        panel.data = panels + column * panel.n_stride;
        kernel->pack(&panel, &plain);
    }
    panel.data = panels;
    panel.width = width;
    return panel;
}

static void time_part(const ak_gemm_kernel *kernel, int32_t dtype, int64_t rows)
{
    const ak_gemm_source form = {.dtype = dtype, .is_packed = true};
    const ak_gemm_route route = kernel->route(&form, rows);
    const float *values = bench_tensor(ATTNKIT_F32, DIMS(rows, AK_GEMM_A_PITCH)).data;
    char *rounded = bench_alloc(rows * kernel->a_bytes);
    for (int64_t i = 0; kernel->round_a && i < rows; i++)
        kernel->round_a(rounded + i * kernel->a_bytes, values + i * AK_GEMM_A_PITCH, AK_GEMM_SLICE,
                        dtype);
    const part p = {route,
                    {.a = kernel->round_a ? rounded : (const char *)values,
                     .rows = rows,
                     .b = packed_part(kernel, dtype, route.width),
                     .alpha = 1,
                     .addend = values,
                     .c = bench_alloc(rows * AK_GEMM_SLAB * (int64_t)sizeof(float)),
                     .c_pitch = AK_GEMM_SLAB,
                     .scratch = bench_alloc(AK_GEMM_SLICE * AK_GEMM_SCRATCH_PER_K)}};
    bench_finish_kernel(&kernel->head, run_part, &p,
                        2.0 * (double)(rows * route.width * AK_GEMM_SLICE));
}

void bench_gemm_kernels(const ak_kernels *kernels)
{
    for (const ak_gemm_kernel *const *each = kernels->gemm->ranked; *each; each++)
        for (int32_t dtype = ATTNKIT_F32; (*each)->dtypes >> dtype; dtype++) {
            static const int64_t heights[] = {1, 96};
            for (int64_t i = 0; i < AK_COUNT_OF(heights); i++) {
                char what[32];
                (void)snprintf(what, sizeof what, "%s/%d", attnkit_dtype_name(dtype),
                               (int)heights[i]);
                if (ak_dtype_in(dtype, (*each)->dtypes) &&
                    bench_begin_kernel(kernels, &(*each)->head, what))
                    time_part(*each, dtype, heights[i]);
            }
        }
}
