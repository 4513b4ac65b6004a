#include "ops/gemm/weights.h"

#include "core/error.h"

static attnkit_status check_header(const attnkit_packed_weights *packed)
{
    if (!packed || (uintptr_t)packed % AK_CACHE_LINE != 0 || packed->magic != AK_WEIGHTS_MAGIC ||
        packed->b.data != (const char *)packed + AK_WEIGHTS_HEADER_BYTES)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                       "packed_b: %p is not where attnkit_pack_weights put packed weights",
                       (const void *)packed);
    return ATTNKIT_OK;
}

attnkit_status ak_open_weights(const attnkit_packed_weights *packed, const ak_kernels *kernels,
                               const ak_gemm_kernel **kernel)
{
    AK_TRY(check_header(packed));
    if (packed->isa != (int32_t)kernels->isa)
        return AK_FAIL(ATTNKIT_ERROR_UNSUPPORTED,
                       "packed_b: was packed for %s, but this call runs on %s",
                       attnkit_isa_name(packed->isa), attnkit_isa_name(kernels->isa));
    *kernel = kernels->gemm->ranked[packed->rank];
    const uint32_t missing = (*kernel)->head.features & ~kernels->cpu.features;
    if (missing)
        return AK_FAIL(ATTNKIT_ERROR_UNSUPPORTED,
                       "packed_b: was packed for %s, which this call has turned off; pack again",
                       attnkit_cpu_feature_name(missing & -missing));
    return ATTNKIT_OK;
}

attnkit_status attnkit_packed_weights_form(const attnkit_packed_weights *packed,
                                           attnkit_tensor *form)
{
    AK_TRY(check_header(packed));
    if (!form)
        return AK_FAIL(ATTNKIT_ERROR_ARGUMENT, "form: is null");
    *form = attnkit_tensor_view(NULL, packed->b.dtype, packed->b.rank, packed->b.shape, NULL);
    return ATTNKIT_OK;
}
