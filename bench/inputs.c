/* The benchmark's memory and random inputs. */
#include <stdlib.h>
#include <sys/mman.h>

#include "bench/bench.h"
#include "core/tensor.h"
#include "reference/values.h"

enum { HUGE_PAGE = 2 << 20 };

static void *allocations[256];
static int64_t allocation_count;

void *bench_alloc(int64_t bytes)
{
    /* NumPy asks for huge pages from 4 MiB up, so the comparison with peers sees the same. */
    const bool huge = bytes >= INT64_C(2) * HUGE_PAGE;
    const int64_t alignment = huge ? HUGE_PAGE : AK_CACHE_LINE;
    const size_t size = (size_t)ak_round_up(bytes + 1, alignment);
    void *memory = aligned_alloc((size_t)alignment, size);
    if (!memory || allocation_count == AK_COUNT_OF(allocations))
        bench_fail("out of memory");
#ifdef MADV_HUGEPAGE
    if (huge)
        madvise(memory, size, MADV_HUGEPAGE);
#endif
    allocations[allocation_count++] = memory;
    return memory;
}

void bench_free_all(void)
{
    while (allocation_count > 0)
        free(allocations[--allocation_count]);
}

double bench_bytes(const attnkit_tensor *t)
{
    return (double)attnkit_dtype_bytes(t->dtype, ref_count(t));
}

static uint32_t random_bits(void)
{
    static uint64_t state;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)(state >> 32);
}

static void set_scales(attnkit_dtype dtype, char *block)
{
    const bool is_k_format = ak_element_values(dtype) > ATTNKIT_QUANT_BLOCK;
    const float scale = is_k_format ? 0.002F : dtype == ATTNKIT_Q8_0 ? 0.0135F : 0.217F;
    ak_store_float(ATTNKIT_F16, block + (dtype == ATTNKIT_Q6_K ? 208 : 0), scale);
    if (is_k_format)
        ak_store_float(ATTNKIT_F16, block + 2, scale);
}

attnkit_tensor bench_tensor(attnkit_dtype dtype, int32_t rank, const int64_t *shape)
{
    attnkit_tensor t = attnkit_tensor_view(NULL, dtype, rank, shape, NULL);
    const int64_t bytes = (int64_t)bench_bytes(&t);
    const int64_t step = ak_element_bytes(t.dtype);
    t.data = bench_alloc(bytes);
    for (char *element = t.data; element < (char *)t.data + bytes; element += step) {
        if (ak_dtype_in(t.dtype, AK_FLOATS)) {
            ak_store_float(t.dtype, element, (float)(int32_t)random_bits() * (1.732F * 0x1p-31F));
            continue;
        }
        for (int64_t i = 0; i < step; i++)
            element[i] = (char)random_bits();
        if (ak_is_quantised(t.dtype))
            set_scales(dtype, element);
    }
    return t;
}
