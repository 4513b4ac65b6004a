#include "bench/kernels.h"

#include <string.h>

#include "bench/machine.h"
#include "bench/rows.h"
#include "dispatch/context.h"

bool bench_begin_kernel(const ak_kernels *kernels, const ak_descriptor *kernel, const char *what)
{
    return ak_descriptor_fits(kernel, &kernels->cpu, AK_PRECISION_INT8) &&
           strstr(kernel->name, attnkit_isa_name(kernels->isa)) &&
           bench_begin("%s/%s", kernel->name, what);
}

void bench_finish_kernel(const ak_descriptor *kernel, attnkit_status (*run)(const void *args),
                         const void *args, double flops)
{
    const double peak = measure_peak(narrow_peak_loop(attnkit_context_isa(NULL), kernel), 1);
    bench_finish_row((bench_row){.run = run, .args = args, .flops = flops, .peak = peak});
}

BENCH_SWEEP(kernel)
{
    attnkit_context *context;
    if (attnkit_context_create(NULL, &context) != ATTNKIT_OK)
        bench_fail(attnkit_last_error());
    bench_attention_kernels(&context->kernels);
    bench_gemm_kernels(&context->kernels);
    attnkit_context_destroy(context);
}
