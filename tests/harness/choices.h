/* Random choices of dtype, size, input and context. */
#ifndef HARNESS_CHOICES_H
#define HARNESS_CHOICES_H

#include "harness/harness.h"

static inline bool is_float(int32_t dtype)
{
    return dtype == ATTNKIT_F32 || dtype == ATTNKIT_F16 || dtype == ATTNKIT_BF16;
}

static inline attnkit_dtype any_dtype(rng *r)
{
    return rng_one_in(r, 2) ? rng_float_dtype(r)
                            : (attnkit_dtype)rng_int(r, ATTNKIT_F32, ATTNKIT_Q6_K);
}

/* A dtype that `dtype` can be copied to. */
static inline attnkit_dtype target_dtype(rng *r, attnkit_dtype dtype)
{
    return is_float(dtype) ? rng_float_dtype(r) : dtype;
}

typedef struct {
    rng *random;
    const attnkit_tensor *target;
} noise;

static inline void set_noise(const int64_t *index, void *state)
{
    const noise *n = state;
    char *element = ref_address(n->target, index);
    for (size_t i = test_element_bytes(n->target->dtype); i > 0; i--)
        element[i - 1] = (char)rng_bits(n->random);
}

/* Read-only random bytes, signalling NaNs and subnormals among them, in a random layout. */
static inline attnkit_tensor noise_input(rng *r, attnkit_dtype dtype, int32_t rank,
                                         const int64_t *shape)
{
    const attnkit_tensor t = test_tensor_any_layout(r, dtype, rank, shape);
    test_each_element(&t, set_noise, &(noise){r, &t});
    arena_freeze(t.data);
    return t;
}

/* Ordinary numbers where they may be converted, and noise where they cannot be. */
static inline attnkit_tensor any_input(rng *r, attnkit_dtype dtype, int32_t rank,
                                       const int64_t *shape)
{
    return is_float(dtype) ? test_input(r, dtype, rank, shape) : noise_input(r, dtype, rank, shape);
}

static inline attnkit_tensor tensor_like(const attnkit_tensor *t)
{
    return test_tensor(t->dtype, t->rank, t->shape);
}

/* The host's context has no workspace, so any use of scratch fails. */
static inline attnkit_context *any_context(rng *r, attnkit_isa isa)
{
    return rng_one_in(r, 2) ? test_host_context(isa, (int32_t)rng_int(r, 1, 5))
                            : test_context(isa, (int32_t)rng_int(r, 1, 2));
}

/* From 1 to `high`, and now and then 0. */
static inline int64_t any_size(rng *r, int64_t high)
{
    return rng_one_in(r, 30) ? 0 : rng_int(r, 1, high);
}

#endif
