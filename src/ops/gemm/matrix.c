#include "ops/gemm/matrix.h"

#include "core/error.h"

attnkit_status ak_gemm_check_matrix(const char *name, const attnkit_tensor *t, uint32_t dtypes)
{
    AK_TRY(ak_check_form(name, t, dtypes, AK_ANY_RANK));
    if (t->rank < 2)
        return AK_FAIL(ATTNKIT_ERROR_SHAPE, "%s: rank is %" PRId32 "; expected 2 or more", name,
                       t->rank);
    return ATTNKIT_OK;
}

attnkit_status ak_gemm_check_b(const attnkit_tensor *b, bool transposed)
{
    AK_TRY(ak_gemm_check_matrix("b", b, AK_WEIGHT_DTYPES));
    if (ak_is_quantised(b->dtype) && !transposed)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "b: %s weights are [...,N,K], in blocks along K, so set transpose_b",
                       attnkit_dtype_name(b->dtype));
    return ATTNKIT_OK;
}

const ak_gemm_kernel *ak_gemm_choose(const ak_kernels *kernels, ak_precision precision,
                                     const ak_gemm_source *b, int64_t rows)
{
    for (const ak_gemm_kernel *const *ranked = kernels->gemm->ranked;; ranked++) {
        const ak_gemm_kernel *kernel = *ranked;
        if (ak_dtype_in(b->dtype, kernel->dtypes) &&
            ak_descriptor_fits(&kernel->head, &kernels->cpu, precision) &&
            (!kernel->suits || kernel->suits(b, rows)))
            return kernel;
    }
}
