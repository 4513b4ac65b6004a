#include <stdlib.h>

#include "fuzz/gemm_bounds.h"
#include "reference/attention.h"

typedef struct {
    int64_t sequences, batch, heads, queries, keys, key_size, value_size;
} sizes;

static void add_cache(attnkit_attention_args *a, sizes *s)
{
    enum { DENSE, RAGGED, PAGED } form = FUZZ_PICK(DENSE, RAGGED, PAGED);
    const attnkit_dtype k_dtype = fuzz_cache_dtype();
    const attnkit_dtype v_dtype = fuzz_cache_dtype();
    s->key_size = fuzz_width(k_dtype, s->key_size);
    s->value_size = fuzz_width(v_dtype, s->value_size);
    const int64_t heads = fuzz_divisor(s->heads);
    const int64_t batch = form == PAGED    ? fuzz_size(4)
                          : form == RAGGED ? 1
                                           : fuzz_divisor(s->sequences);
    const int64_t slots = form == PAGED ? fuzz_size(16) : s->keys;
    a->k = fuzz_input(k_dtype, SHAPE(batch, heads, slots, s->key_size));
    a->v = fuzz_input(v_dtype, SHAPE(batch, heads, slots, s->value_size));
    if (form == RAGGED || fuzz_rarely())
        a->kv_starts = fuzz_starts(s->sequences, s->keys);
    if (form == PAGED || fuzz_rarely())
        a->page_table = fuzz_indices(0, batch - 1,
                                     SHAPE(s->sequences, (s->keys + slots) / (slots ? slots : 1)));
    if (form == PAGED ? !fuzz_rarely() : fuzz_below(4) == 3)
        a->kv_lens = fuzz_indices(0, form == RAGGED ? 1 : s->keys, SHAPE(s->sequences));
}

static void add_options(attnkit_attention_args *a, const sizes *s)
{
    a->head_mapping = (int32_t)fuzz_integer(fuzz_flag());
    a->causal = fuzz_flag();
    a->window = fuzz_integer(fuzz_flag() ? fuzz_below(20) : 0);
    a->window_ahead = fuzz_integer(fuzz_flag() ? fuzz_below(20) : 0);
    a->scale = fuzz_scalar();
    a->invert_scale = fuzz_flag();
    a->has_scale = fuzz_rarely();
    a->precision = fuzz_precision();
    a->softcap = fuzz_flag() ? fuzz_scalar() : 0;
    if (fuzz_flag())
        a->sinks = FUZZ_INPUT(s->heads);
    if (fuzz_flag()) {
        const bool modulo = a->head_mapping == ATTNKIT_HEADS_TILED || fuzz_rarely();
        const int64_t shape[] = {modulo ? fuzz_divisor(s->batch) : fuzz_or_one(s->batch),
                                 modulo ? fuzz_divisor(s->heads) : fuzz_or_one(s->heads),
                                 fuzz_or_one(s->queries), fuzz_or_one(s->keys)};
        a->mask = fuzz_input(fuzz_flag() ? ATTNKIT_BOOL : fuzz_float_dtype(), 4, shape);
    }

    /* The accuracy bound needs ALiBi's biases to be small, so slopes go with near offsets only. */
    const bool near = fuzz_flag();
    const bool per_sequence = !near && fuzz_flag();
    if (fuzz_flag())
        a->alibi_slopes = fuzz_between(0, near ? 0.125 : 0, fuzz_float_dtype(), SHAPE(s->heads));
    if (per_sequence)
        a->q_offsets = fuzz_indices(-3, s->keys, SHAPE(s->sequences));
    if (per_sequence ? fuzz_rarely() : fuzz_flag()) {
        a->has_q_offset = !fuzz_rarely();
        a->q_offset = near ? fuzz_below(50) - 10 : fuzz_integer(0);
    }
}

/* q lies within 1, and k and v within `peak`. A score is then off by at most `drift`, with the
 * short exp's share, and a weight's part of the whole by twice that. Rounding a value costs one
 * unit, and rounding the weights one for each key in a block. */
static void expect_narrow(const attnkit_attention_args *a, const double *out, const double *lse)
{
    const double peak = 1.6; /* of q8_0 */
    const double unit = fuzz_rounding_unit(a->precision);
    const double size = (double)a->q.shape[3];
    const double scale =
        a->scale == 0 ? 1 / sqrt(fmax(size, 1)) : pow(fabsf(a->scale), a->invert_scale ? -1 : 1);
    const double drift = (2 + unit) * unit * size * peak * scale + 1.1e-4;
    CHECK(a->precision >= 0 && a->precision <= ATTNKIT_PRECISION_INT8, "took precision %d",
          a->precision);
    CHECK_WITHIN(&a->out, out, peak * (expm1(2 * drift) + 65 * unit + TEST_TOLERANCE));
    test_poison(&a->out);
    if (a->lse.dtype) {
        CHECK_WITHIN(&a->lse, lse, drift + TEST_TOLERANCE * (size * peak * scale + 16));
        test_poison(&a->lse);
    }
}

bool fuzz_attention(void)
{
    fuzz_allow_long_axes();
    const bool ragged = fuzz_flag();
    sizes s = {fuzz_size(3), 1, fuzz_size(4), fuzz_size(12), fuzz_size(70), fuzz_size(34),
               fuzz_size(34)};
    s.batch = ragged ? 1 : s.sequences;
    attnkit_attention_args a = {0};
    add_cache(&a, &s);
    a.q = FUZZ_INPUT(fuzz_or_one(s.batch), s.heads, s.queries, s.key_size);
    a.out = FUZZ_OUTPUT(s.batch, s.heads, s.queries, s.value_size);
    if (fuzz_flag())
        a.lse = fuzz_output(ATTNKIT_F32, SHAPE(s.batch, s.heads, s.queries));
    if (ragged)
        a.q_starts = fuzz_starts(s.sequences, s.queries);
    add_options(&a, &s);

    size_t size;
    const attnkit_attention_args *given = fuzz_hand_over(&a, sizeof a);
    fuzz_give_workspace(attnkit_attention_workspace_size(fuzz_context, given, &size), &size);
    const attnkit_status foreseen = attnkit_attention_supported(fuzz_context, given);
    const attnkit_status status = attnkit_attention(fuzz_context, given);
    if (foreseen != ATTNKIT_OK && foreseen != status)
        abort();
    if (!fuzz_accepted(status))
        return false;
    double *out = fuzz_doubles_like(&a.out);
    double *lse = fuzz_doubles_like(&a.lse);
    ref_attention(&a, out, lse);
    if ((uint32_t)a.precision > ATTNKIT_PRECISION_F32) {
        expect_narrow(&a, out, lse);
        return true;
    }
    fuzz_expect(&a.out, out);
    fuzz_expect(&a.lse, lse);
    return true;
}
