/* The row kernels, and through them each ISA's loads, stores, conversions and transposes. */
#include "harness/harness.h"

#include "core/row_kernels.h"
#include "dispatch/isa.h"

enum { MAX_ROWS = 40 };

static void list_rows(const attnkit_tensor *t, char **rows)
{
    for (int64_t i = 0; i < t->shape[0]; i++)
        rows[i] = ref_address(t, AT(i));
}

KERNEL_TEST(rows, load_and_store_in_any_layout)
{
    const ak_row_kernels *kernels = ak_kernels_for(isa)->row;
    for (int64_t round = 0; round < test_rounds(1000); round++) {
        rng r = rng_for_round(round);
        const bool quantised = rng_one_in(&r, 4);
        const int64_t count = rng_int(&r, 1, MAX_ROWS);
        const attnkit_dtype dtype = quantised
                                        ? (attnkit_dtype)rng_int(&r, ATTNKIT_Q8_0, ATTNKIT_Q6_K)
                                        : rng_float_dtype(&r);
        const int64_t width = rng_int(&r, 1, quantised ? 3 : 70) * test_element_values(dtype);
        const attnkit_tensor source = test_input(&r, dtype, SHAPE(count, width));
        const int64_t pitch = ak_round_up(width, kernels->lanes);
        const attnkit_tensor scratch = test_tensor(ATTNKIT_F32, SHAPE(count, pitch));
        char *rows[MAX_ROWS];

        list_rows(&source, rows);
        ak_row_format format = ak_row_format_of(&source);
        kernels->load(scratch.data, pitch, (const char *const *)rows, count, &format);
        double *values = test_doubles_like(&scratch);
        for (int64_t i = 0; i < count * pitch; i++)
            values[i] = i % pitch < width ? ref_get(&source, AT(i / pitch, i % pitch)) : 0;
        CHECK_WITHIN(&scratch, values, 0);

        const attnkit_tensor target =
            test_tensor_any_layout(&r, rng_float_dtype(&r), SHAPE(count, width));
        const attnkit_tensor expected = test_tensor(target.dtype, SHAPE(count, width));
        for (int64_t i = 0; i < count * width; i++)
            ref_set(&expected, AT(i / width, i % width),
                    ((const float *)scratch.data)[i / width * pitch + i % width]);
        list_rows(&target, rows);
        format = ak_row_format_of(&target);
        kernels->store(rows, count, &format, scratch.data, pitch);
        CHECK_SAME_BITS(&target, &expected);
        arena_reset();
    }
}
