/* A user's program, in the common part of C and C++. Exits with 0 if attention is right. */
#include <stdio.h>
#include <string.h>

#include <attnkit/attnkit.h>

/* CMakeLists.txt compiles this as C++. */
#if defined(__cplusplus) && (defined(_OPENMP) || defined(ATTNKIT_BUILDING_SHARED))
#error "attnkit's own flags reached its user"
#endif

int main(void)
{
    const float zeros[2] = {0, 0}, v[2] = {1, 3};
    /* The second query sees no key, which goes wrong if -ffast-math reaches the kernels. */
    const uint32_t minus_infinity = 0xFF800000;
    const uint32_t mask[4] = {0, 0, minus_infinity, minus_infinity};
    const float expected[2] = {2, 0};
    float out[2] = {-1, -1};

    attnkit_attention_args args;
    memset(&args, 0, sizeof args);
    args.struct_size = sizeof args;
    args.q = args.k = attnkit_tensor_4d(zeros, ATTNKIT_F32, 1, 1, 2, 1);
    args.v = attnkit_tensor_4d(v, ATTNKIT_F32, 1, 1, 2, 1);
    args.mask = attnkit_tensor_2d(mask, ATTNKIT_F32, 2, 2);
    args.out = attnkit_tensor_4d(out, ATTNKIT_F32, 1, 1, 2, 1);
    if (attnkit_attention(NULL, &args) != ATTNKIT_OK) {
        puts(attnkit_last_error());
        return 1;
    }
    return out[0] == expected[0] && out[1] == expected[1] ? 0 : 1;
}
