/* Which ISAs run here. One test each, so that a run says which ones it left untested. */
#include <stdio.h>

#include "harness/harness.h"

#include "dispatch/isa.h"

static void check_isa(attnkit_isa isa, const char *absence)
{
    const attnkit_context_options options = {.struct_size = sizeof options, .isa = (int32_t)isa};
    attnkit_context *context = NULL;
    if (!attnkit_isa_supported(isa)) {
        CHECK_REFUSED(attnkit_context_create(&options, &context), ATTNKIT_ERROR_UNSUPPORTED,
                      attnkit_isa_name(isa));
        test_skip(absence);
    }
    CHECK_OK(attnkit_context_create(&options, &context));
    CHECK(attnkit_context_isa(context) == isa, "the context has another ISA");
    CHECK(isa == ATTNKIT_ISA_SCALAR ||
              ak_kernels_for(isa)->row != ak_kernels_for(ATTNKIT_ISA_SCALAR)->row,
          "the kernels are the scalar ones");
    attnkit_context_destroy(context);
}

TEST(isa, scalar) { check_isa(ATTNKIT_ISA_SCALAR, "scalar kernels cannot run"); }
TEST(isa, avx2) { check_isa(ATTNKIT_ISA_AVX2, "this CPU has no AVX2"); }
TEST(isa, avx512) { check_isa(ATTNKIT_ISA_AVX512, "this CPU has no AVX-512 (make test-avx512)"); }
TEST(isa, neon) { check_isa(ATTNKIT_ISA_NEON, "this CPU has no NEON (make test-arm64)"); }

/* A run that is meant for a feature's kernels would otherwise pass without them. */
static void check_features(const char *expected)
{
    uint64_t features = 0;
    CHECK_OK(attnkit_context_cpu_features(NULL, &features));
    char names[256] = "";
    size_t length = 0;
    for (uint64_t bit = 1; bit != 0 && bit <= features; bit <<= 1)
        if (features & bit)
            length += (size_t)snprintf(names + length, sizeof names - length, "%s%s",
                                       length ? " " : "", attnkit_cpu_feature_name(bit));
    CHECK(strcmp(names, expected) == 0,
          "ATTNKIT_TEST_FEATURES is \"%s\", but the library uses \"%s\"", expected, names);
}

/* Part of every emulated run: test_covers_isa fails unless ATTNKIT_TEST_ISA is the default. */
TEST(isa, default)
{
    const attnkit_isa chosen = attnkit_context_isa(NULL);
    CHECK(test_covers_isa(chosen), "the default ISA is not tested");
    const char *features = getenv("ATTNKIT_TEST_FEATURES");
    if (features)
        check_features(features);
    if (!getenv("ATTNKIT_ISA"))
        for (attnkit_isa wider = chosen + 1; wider <= ATTNKIT_ISA_NEON; wider++)
            CHECK(!attnkit_isa_supported(wider), "%s was passed over", attnkit_isa_name(wider));
}
