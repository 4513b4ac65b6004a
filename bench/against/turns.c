#include "bench/against/turns.h"

#include "bench/bench.h"

static library current;

/* The place in the row's arguments for packed weights, and what each library wants there. */
static const attnkit_packed_weights **packed_argument;
static const attnkit_packed_weights *packed_by[LIBRARY_COUNT];

void give_turn_to(library next)
{
    current = next;
    if (packed_argument)
        *packed_argument = packed_by[next];
}

void end_turns(void)
{
    give_turn_to(THIS_TREE);
    packed_argument = NULL;
}

#define IN_TURN(op)                                                                                \
    __typeof__(attnkit_##op) base_attnkit_##op, in_turn_##op;                                      \
    attnkit_status in_turn_##op(attnkit_context *context, const attnkit_##op##_args *args)         \
    {                                                                                              \
        return (current == BASE ? base_attnkit_##op : attnkit_##op)(context, args);                \
    }

IN_TURN(attention)
IN_TURN(gemm)
IN_TURN(linear_attention)
IN_TURN(causal_conv)
IN_TURN(copy)
IN_TURN(split_qkv)
IN_TURN(split_qkv_heads)
IN_TURN(bias_add_transform_20314)
IN_TURN(kv_append)
IN_TURN(rope)
IN_TURN(merge_attention)

__typeof__(attnkit_pack_weights_size) base_attnkit_pack_weights_size;
__typeof__(attnkit_pack_weights) base_attnkit_pack_weights, in_turn_pack_weights;

/* Weights that the base cannot pack stay null, so that it refuses the row. */
attnkit_status in_turn_pack_weights(attnkit_context *context, const attnkit_pack_weights_args *args,
                                    void *memory, size_t size,
                                    const attnkit_packed_weights **packed)
{
    size_t base_size = 0;
    packed_by[BASE] = NULL;
    if (base_attnkit_pack_weights_size(context, args, &base_size) == ATTNKIT_OK)
        (void)base_attnkit_pack_weights(context, args, bench_alloc((int64_t)base_size), base_size,
                                        &packed_by[BASE]);
    const attnkit_status status = attnkit_pack_weights(context, args, memory, size, packed);
    packed_by[THIS_TREE] = *packed;
    packed_argument = packed;
    return status;
}
