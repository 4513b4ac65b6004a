/* Every operator says which kernel it ran. */
#include "host/samples.h"

#include "core/descriptor.h"

KERNEL_TEST(last_kernel, names_the_isa_after_every_operator)
{
    for (int64_t i = 0; i < sample_count(); i++) {
        const sample call = sample_make(i, 0);
        ak_note_kernel("stale");
        CHECK_OK(sample_run(&call, test_context(isa, 2)));
        const char *name = attnkit_last_kernel();
        /* AVX-512 leaves some small work to AVX2's kernels. */
        CHECK(strstr(name, attnkit_isa_name(isa)) ||
                  (isa == ATTNKIT_ISA_AVX512 && strstr(name, "/avx2")),
              "the kernel is \"%s\"", name);
        CHECK(attnkit_copy(NULL, NULL) != ATTNKIT_OK && attnkit_last_kernel() == name,
              "a refused call changed the name");
    }
}

KERNEL_TEST(last_kernel, names_the_isa_after_an_empty_gemm)
{
    const attnkit_gemm_args args = {.struct_size = sizeof args,
                                    .a = test_tensor(ATTNKIT_F32, SHAPE(0, 2)),
                                    .b = test_tensor(ATTNKIT_F32, SHAPE(2, 3)),
                                    .out = test_tensor(ATTNKIT_F32, SHAPE(0, 3))};
    ak_note_kernel("stale");
    CHECK_OK(attnkit_gemm(test_context(isa, 1), &args));
    const char *name = attnkit_last_kernel();
    CHECK(strncmp(name, "gemm/", 5) == 0 && strcmp(name + 5, attnkit_isa_name(isa)) == 0,
          "the kernel is \"%s\"", name);
}
