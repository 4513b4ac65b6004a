/* Calls that attention refuses, and empty ones that it takes. */
#include "attention/cases.h"

static attnkit_attention_args valid;
static attnkit_attention_args args;

/* Checks the changes made to `args`, and undoes them. */
#define REFUSED(status, text)                                                                      \
    (CHECK_REFUSED(attnkit_attention(NULL, &args), ATTNKIT_ERROR_##status, text),                  \
     CHECK_UNTOUCHED(&valid.out), CHECK_UNTOUCHED(&valid.lse), args = valid)

/* The same for a fault that shows without any data. */
#define UNSUPPORTED(status, text)                                                                  \
    (CHECK_REFUSED(ask_without_data(), ATTNKIT_ERROR_##status, text), REFUSED(status, text))

static attnkit_status ask_without_data(void)
{
    attnkit_attention_args bare = args;
    attnkit_tensor *const tensors[] = {
        &bare.q,        &bare.k,         &bare.v,         &bare.out,          &bare.lse,
        &bare.mask,     &bare.kv_lens,   &bare.q_offsets, &bare.alibi_slopes, &bare.sinks,
        &bare.q_starts, &bare.kv_starts, &bare.page_table};
    for (int64_t i = 0; i < COUNT_OF(tensors); i++)
        tensors[i]->data = NULL;
    return attnkit_attention_supported(NULL, &bare);
}

/* Two sequences of 4 heads over 2, with 3 queries, 5 keys and head size 32. */
static void start_dense(void)
{
    rng r = rng_for_round(0);
    args = valid = (attnkit_attention_args){
        .struct_size = sizeof args,
        .q = test_input(&r, ATTNKIT_F32, SHAPE(2, 4, 3, 32)),
        .k = test_input(&r, ATTNKIT_F32, SHAPE(2, 2, 5, 32)),
        .v = test_input(&r, ATTNKIT_F32, SHAPE(2, 2, 5, 32)),
        .out = test_tensor(ATTNKIT_F32, SHAPE(2, 4, 3, 32)),
        .lse = test_tensor(ATTNKIT_F32, SHAPE(2, 4, 3)),
    };
}

static void bad_forms(void)
{
    CHECK_REFUSED(attnkit_attention(NULL, NULL), ATTNKIT_ERROR_ARGUMENT, "args: is null");
    args.struct_size = 0;
    REFUSED(ARGUMENT, "struct_size");
    args.v.dtype = ATTNKIT_NONE;
    REFUSED(ARGUMENT, "v: is required");
    args.q.rank = 3;
    UNSUPPORTED(SHAPE, "q: rank is 3; expected 4");
    args.q.dtype = ATTNKIT_Q8_0;
    UNSUPPORTED(DTYPE, "q: dtype is q8_0");
    args.out.dtype = ATTNKIT_I32;
    UNSUPPORTED(DTYPE, "out: dtype is i32");
    args.lse.dtype = ATTNKIT_F16;
    UNSUPPORTED(DTYPE, "lse: dtype is f16");
    args.kv_lens = test_list(ATTNKIT_F32, VALUES(1, 1));
    UNSUPPORTED(DTYPE, "kv_lens: dtype is f32");
    args.mask = test_tensor(ATTNKIT_I32, SHAPE(3, 5));
    UNSUPPORTED(DTYPE, "mask: dtype is i32");
    args.k.data = NULL;
    REFUSED(ARGUMENT, "k: data is null");
    args.v.strides[2] += 2;
    REFUSED(ARGUMENT, "v: data");
    args.v.dtype = ATTNKIT_Q4_0;
    args.v.shape[3] = 24;
    UNSUPPORTED(SHAPE, "v: the last axis");
}

static void bad_shapes(void)
{
    args.k.shape[3] = 16;
    UNSUPPORTED(SHAPE, "k: head size 16 differs from q's 32");
    args.v.shape[2] = 4;
    UNSUPPORTED(SHAPE, "v: key count 4 differs from k's 5");
    args.v.shape[1] = 1;
    UNSUPPORTED(SHAPE, "v: head count 1 differs from k's 2");
    args.k.shape[1] = args.v.shape[1] = 0;
    UNSUPPORTED(SHAPE, "k: head count 0");
    args.k.shape[0] = 3;
    UNSUPPORTED(SHAPE, "q: batch 2");
    args.out.shape[3] = 31;
    UNSUPPORTED(SHAPE, "out: shape is [2,4,3,31]; expected [2,4,3,32]");
    args.lse.shape[2] = 2;
    UNSUPPORTED(SHAPE, "lse: shape");
    args.q.shape[2] = -3;
    UNSUPPORTED(SHAPE, "q: shape [2,4,-3,32] has a negative size");
    args.mask = test_tensor(ATTNKIT_BOOL, SHAPE(3, 4));
    UNSUPPORTED(SHAPE, "mask: key count 4");
    args.mask = test_tensor(ATTNKIT_BOOL, SHAPE(2, 5));
    UNSUPPORTED(SHAPE, "mask: query count 2");
    args.mask = test_tensor(ATTNKIT_BOOL, SHAPE(3, 3, 5));
    UNSUPPORTED(SHAPE, "mask: head count 3");
    args.mask = test_tensor(ATTNKIT_BOOL, SHAPE(1, 1, 1, 3, 5));
    UNSUPPORTED(SHAPE, "mask: rank is 5");
    args.sinks = test_list(ATTNKIT_F32, VALUES(0, 0));
    UNSUPPORTED(SHAPE, "sinks: shape is [2]; expected [4]");
    args.alibi_slopes = test_list(ATTNKIT_F32, VALUES(0));
    UNSUPPORTED(SHAPE, "alibi_slopes: shape");
}

static void past_limits(void)
{
    args.q.shape[3] = ATTNKIT_MAX_HEAD_SIZE + 1;
    UNSUPPORTED(LIMIT, "q: head size");
    args.k.shape[2] = INT64_C(1) << 31;
    REFUSED(LIMIT, "k: shape");
    args.q.shape[0] = args.q.shape[1] = args.q.shape[2] = INT32_MAX;
    UNSUPPORTED(LIMIT, "q: shape");
    args.k.strides[2] = sizeof(void *) == 4 ? INT64_C(1) << 32 : INT64_MIN;
    REFUSED(LIMIT, "k: strides");
    args.q_offset = INT64_MIN;
    UNSUPPORTED(LIMIT, "q_offset");
}

static void bad_options(void)
{
    args.kv_lens = test_list(ATTNKIT_I32, VALUES(5, 6));
    REFUSED(ARGUMENT, "kv_lens: entry 1 is 6");
    args.kv_lens = test_list(ATTNKIT_I64, VALUES(-1, 5));
    REFUSED(ARGUMENT, "kv_lens: entry 0 is -1");
    args.q_offsets = test_list(ATTNKIT_I64, VALUES(0, 0x1p62));
    REFUSED(ARGUMENT, "q_offsets: entry 1");
    args.q_offsets = test_list(ATTNKIT_I64, VALUES(0, 0));
    args.q_offset = 1;
    REFUSED(ARGUMENT, "q_offsets: cannot be combined");
    args.window = -1;
    UNSUPPORTED(ARGUMENT, "window: is -1");
    args.window_ahead = -2;
    UNSUPPORTED(ARGUMENT, "window_ahead: is -2");
    args.scale = NAN;
    UNSUPPORTED(ARGUMENT, "scale");
    args.has_scale = args.invert_scale = true;
    UNSUPPORTED(ARGUMENT, "scale: is 0");
    args.softcap = -1;
    UNSUPPORTED(ARGUMENT, "softcap");
    args.softcap = 1e-40F;
    UNSUPPORTED(ARGUMENT, "softcap");
    args.head_mapping = 2;
    UNSUPPORTED(ARGUMENT, "head_mapping");
    args.precision = ATTNKIT_PRECISION_INT8 + 1;
    UNSUPPORTED(ARGUMENT, "precision: 5 is not one of");
    args.reserved[3] = 1;
    UNSUPPORTED(UNSUPPORTED, "reserved: byte 3");
}

static void overlaps(void)
{
    args.q = args.out;
    REFUSED(OVERLAP, "out: overlaps q");
    args.lse.data = args.out.data;
    REFUSED(OVERLAP, "out: overlaps lse");
    args.out.strides[1] = 0;
    REFUSED(OVERLAP, "out: elements overlap");

    /* Interleaved but disjoint views of one buffer are fine. */
    const attnkit_tensor both = test_tensor(ATTNKIT_F32, SHAPE(2, 4, 3, 64));
    args.q = attnkit_tensor_slice(both, 3, 0, 32);
    args.out = attnkit_tensor_slice(both, 3, 32, 64);
    test_copy_bits(&args.q, &valid.q);
    check_attention(NULL, &args);
}

static attnkit_tensor table_of(int64_t count, const double *pages)
{
    return attnkit_tensor_split_axis(test_list(ATTNKIT_I32, count, pages), 0, 2);
}

static void bad_serving(void)
{
    start_dense();
    valid.q.shape[0] = valid.out.shape[0] = valid.lse.shape[0] = 1;
    valid.q_starts = test_list(ATTNKIT_I32, VALUES(0, 2, 3));
    valid.kv_lens = test_list(ATTNKIT_I32, VALUES(10, 5));
    valid.page_table = table_of(VALUES(1, 0, 0, 99));
    args = valid;
    args.page_table = table_of(VALUES(1, 2, 0, 0));
    REFUSED(ARGUMENT, "page_table: entry [0,1] is 2");
    args.page_table = table_of(VALUES(1, 0, -1, 0));
    REFUSED(ARGUMENT, "page_table: entry [1,0] is -1");
    args.kv_lens = test_list(ATTNKIT_I32, VALUES(11, 5));
    REFUSED(ARGUMENT, "the 10 keys that page_table holds");
    args.kv_lens.dtype = ATTNKIT_NONE;
    REFUSED(ARGUMENT, "kv_lens: is required");
    args.q_starts = test_list(ATTNKIT_I32, VALUES(0, 3, 2));
    REFUSED(ARGUMENT, "q_starts: out of order");
    args.q_starts = test_list(ATTNKIT_I32, VALUES(0, 1, 2));
    REFUSED(ARGUMENT, "q_starts: runs from 0 to 2");
    args.q_starts = test_list(ATTNKIT_I32, VALUES(0, 3));
    UNSUPPORTED(SHAPE, "page_table: shape");
    args.q_starts.shape[0] = 0;
    UNSUPPORTED(SHAPE, "q_starts: is empty");
    args.q.shape[0] = 2;
    UNSUPPORTED(SHAPE, "q: batch is 2; with q_starts");
    args.mask = test_tensor(ATTNKIT_BOOL, SHAPE(3, 9));
    REFUSED(SHAPE, "mask: has 9 columns");
    args.kv_starts = test_list(ATTNKIT_I32, VALUES(0, 2, 5));
    REFUSED(ARGUMENT, "page_table: cannot be combined");

    valid.page_table.dtype = valid.kv_lens.dtype = ATTNKIT_NONE;
    valid.k.shape[0] = valid.v.shape[0] = 1;
    valid.kv_starts = test_list(ATTNKIT_I32, VALUES(0, 2, 5));
    args = valid;
    args.kv_starts = test_list(ATTNKIT_I32, VALUES(0, 2, 6));
    REFUSED(ARGUMENT, "kv_starts: entry 2 is 6");
    args.kv_starts = test_list(ATTNKIT_I32, VALUES(3, 2, 5));
    REFUSED(ARGUMENT, "kv_starts: out of order");
    args.kv_lens = test_list(ATTNKIT_I32, VALUES(3, 3));
    REFUSED(ARGUMENT, "the 2 keys that kv_starts gives it");
    CHECK_OK(ask_without_data());
    check_attention(NULL, &args);
}

TEST(attention, bad_arguments)
{
    start_dense();
    bad_forms();
    bad_shapes();
    past_limits();
    bad_options();
    overlaps();
    bad_serving();
}

TEST(attention, masks_repeat_only_when_tiled)
{
    start_dense();
    rng r = rng_for_round(0);
    const attnkit_tensor mask = test_input(&r, ATTNKIT_F32, SHAPE(2, 3, 5));
    args.mask = mask;
    UNSUPPORTED(SHAPE, "[B,1,Lq,Lk]");
    args.mask = test_input(&r, ATTNKIT_F32, SHAPE(2, 2, 3, 5));
    UNSUPPORTED(SHAPE, "repeat it for each head");
    args.q = attnkit_tensor_transpose(args.q, 0, 1);
    args.out = attnkit_tensor_transpose(args.out, 0, 1);
    args.lse = attnkit_tensor_transpose(args.lse, 0, 1);
    args.k.shape[0] = args.v.shape[0] = 1;
    args.mask = attnkit_tensor_split_axis(mask, 0, 2);
    UNSUPPORTED(SHAPE, "mask: batch 2 is neither 1 nor the output's 4");
    args.mask = mask;
    args.head_mapping = ATTNKIT_HEADS_TILED;
    check_attention(NULL, &args);
}

TEST(attention, ambiguous_offsets)
{
    start_dense();
    valid.kv_lens = args.kv_lens = test_list(ATTNKIT_I32, VALUES(5, 2));
    args.causal = true;
    REFUSED(ARGUMENT, "kv_lens: sequence 1 has 2 keys for 3 queries");
    args.window = 2;
    REFUSED(ARGUMENT, "set q_offset: 0");
    args.window_ahead = 2;
    REFUSED(ARGUMENT, "set q_offset: 0");
    args.alibi_slopes = test_list(ATTNKIT_F32, VALUES(1, 1, 1, 1));
    REFUSED(ARGUMENT, "set q_offset: 0");
    args.causal = true;
    args.page_table = table_of(VALUES(1, 0));
    REFUSED(ARGUMENT, "set q_offset: 0");
    args.causal = true;
    args.q.shape[0] = args.out.shape[0] = args.lse.shape[0] = 1;
    args.q_starts = test_list(ATTNKIT_I32, VALUES(0, 0, 3));
    REFUSED(ARGUMENT, "set q_offset: 0");
    args.causal = true;
    args.kv_lens.dtype = ATTNKIT_NONE;
    args.k.shape[0] = args.v.shape[0] = 1;
    args.kv_starts = test_list(ATTNKIT_I32, VALUES(0, 3, 5));
    attnkit_attention_args ragged = args;
    REFUSED(ARGUMENT, "kv_starts: sequence 1");
    args.q_offset = 2;
    UNSUPPORTED(ARGUMENT, "set has_q_offset");

    /* Calls that have one meaning. */
    ragged.q.shape[0] = ragged.out.shape[0] = ragged.lse.shape[0] = 1;
    ragged.q_starts = test_list(ATTNKIT_I32, VALUES(0, 0, 3));
    check_attention(NULL, &ragged);
    args.window = args.window_ahead = 3;
    check_attention(NULL, &args);
    args.causal = args.has_q_offset = true;
    check_attention(NULL, &args);
    args.has_q_offset = false;
    args.kv_lens = test_list(ATTNKIT_I32, VALUES(0, 3));
    check_attention(NULL, &args);
    args.kv_lens.dtype = ATTNKIT_NONE;
    args.k.shape[2] = args.v.shape[2] = 2;
    check_attention(NULL, &args);
}

TEST(attention, options_that_would_count_as_zero)
{
    start_dense();
    args.scale = -1e-40F;
    UNSUPPORTED(ARGUMENT, "scale: is subnormal");
    args.softcap = -1e-45F;
    UNSUPPORTED(ARGUMENT, "softcap: is subnormal");
    args.scale = 2e38F;
    args.invert_scale = true;
    UNSUPPORTED(ARGUMENT, "invert_scale cannot divide");
}

TEST(attention, messages_name_the_missing_argument)
{
    start_dense();
    const attnkit_tensor pool = test_tensor(ATTNKIT_F32, SHAPE(9, 2, 4, 32));
    args.k = args.v = pool;
    UNSUPPORTED(SHAPE, "page_table is missing");
    args.kv_lens = test_list(ATTNKIT_I32, VALUES(7, 9));
    REFUSED(ARGUMENT, "page_table is missing");

    valid.q.shape[0] = valid.out.shape[0] = valid.lse.shape[0] = 1;
    args = valid;
    UNSUPPORTED(SHAPE, "q_starts is missing");
    args.k.shape[0] = args.v.shape[0] = 1;
    args.kv_starts = test_list(ATTNKIT_I32, VALUES(0, 3, 5));
    UNSUPPORTED(SHAPE, "q_starts is missing");
    valid.k = valid.v = pool;
    valid.kv_lens = test_list(ATTNKIT_I32, VALUES(4, 3));
    args = valid;
    args.page_table = table_of(VALUES(1, 0));
    UNSUPPORTED(SHAPE, "q_starts is missing");
    args.q_starts = test_list(ATTNKIT_I32, VALUES(0, 2, 3));
    UNSUPPORTED(SHAPE, "page_table is missing");
    args.kv_lens.shape[0] = 1;
    UNSUPPORTED(SHAPE, "page_table is missing");
}

/* Each axis in turn is 0, with null data in the views that this empties. */
KERNEL_TEST(attention, empty_axes)
{
    enum { BATCH, HEADS, QUERIES, KEYS, KEY_SIZE, VALUE_SIZE, AXES };
    for (int64_t round = 0; round < INT64_C(2) * AXES; round++) {
        rng r = rng_for_round(round);
        int64_t n[AXES] = {2, 2, round < AXES ? 1 : 20, 3, 4, 5};
        n[round % AXES] = 0;
        args = (attnkit_attention_args){
            .struct_size = sizeof args,
            .q = test_input(&r, ATTNKIT_F32, SHAPE(n[BATCH], n[HEADS], n[QUERIES], n[KEY_SIZE])),
            .k = test_input(&r, ATTNKIT_F32, SHAPE(1, 1, n[KEYS], n[KEY_SIZE])),
            .v = test_input(&r, ATTNKIT_F32, SHAPE(1, 1, n[KEYS], n[VALUE_SIZE])),
            .out = test_tensor_any_layout(&r, ATTNKIT_F32,
                                          SHAPE(n[BATCH], n[HEADS], n[QUERIES], n[VALUE_SIZE])),
            .lse = test_tensor_any_layout(&r, ATTNKIT_F32, SHAPE(n[BATCH], n[HEADS], n[QUERIES])),
        };
        check_attention(test_context(isa, 2), &args);
        arena_reset();
    }
}
