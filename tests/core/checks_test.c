/* The argument checks that every operator shares, and their messages. */
#include <pthread.h>
#include <stdio.h>

#include "harness/harness.h"

#include "core/args.h"
#include "core/divide.h"
#include "core/operands.h"

static attnkit_status form(attnkit_tensor t, uint32_t dtypes, int32_t rank)
{
    return ak_check_form("x", &t, dtypes, rank);
}

static attnkit_status memory(attnkit_tensor t)
{
    return ak_check_memory("x", &t, &(ak_footprint){0});
}

static attnkit_status starts(int64_t count, const double *values, int64_t rows, bool covers_all)
{
    const attnkit_tensor t = test_list(ATTNKIT_I32, count, values);
    return ak_check_starts("x", &t, rows, covers_all);
}

TEST(checks, bad_forms_are_named_with_their_values)
{
    const uint32_t f32 = 1U << ATTNKIT_F32;
    const attnkit_tensor t = attnkit_tensor_2d(NULL, ATTNKIT_F32, 2, 3);
    CHECK_OK(form(t, f32, 2));
    CHECK_REFUSED(form((attnkit_tensor){0}, f32, 2), ATTNKIT_ERROR_ARGUMENT, "x: is required");
    CHECK_REFUSED(form(attnkit_tensor_slice(t, 0, 0, 9), f32, 2), ATTNKIT_ERROR_SHAPE,
                  "x: invalid view");
    CHECK_REFUSED(form(t, f32, 4), ATTNKIT_ERROR_SHAPE, "x: rank is 2; expected 4");
    CHECK_REFUSED(form((attnkit_tensor){.dtype = ATTNKIT_F32, .rank = 7}, f32, AK_ANY_RANK),
                  ATTNKIT_ERROR_SHAPE, "x: rank is 7");
    CHECK_REFUSED(form(t, 1U << ATTNKIT_I32 | 1U << ATTNKIT_I64, 2), ATTNKIT_ERROR_DTYPE,
                  "x: dtype is f32; expected i32, i64");
    static const int32_t unknown[] = {ATTNKIT_Q6_K + 1, 33, -1, INT32_MAX, INT32_MIN};
    for (int i = 0; i < COUNT_OF(unknown); i++)
        CHECK_REFUSED(form(attnkit_tensor_1d(NULL, unknown[i], 1), AK_ANY_DTYPE, 1),
                      ATTNKIT_ERROR_DTYPE, "x: unknown dtype");
    CHECK_REFUSED(form(attnkit_tensor_2d(NULL, ATTNKIT_F32, 2, -3), f32, 2), ATTNKIT_ERROR_SHAPE,
                  "[2,-3] has a negative size");
    const int64_t low = INT64_MIN; /* the longest text that a shape can have */
    CHECK_REFUSED(
        form(attnkit_tensor_view(NULL, ATTNKIT_F32, SHAPE(low, low, low, low, low, low), NULL), f32,
             6),
        ATTNKIT_ERROR_SHAPE, "808] has a negative size");
    CHECK_REFUSED(form(attnkit_tensor_3d(NULL, ATTNKIT_F32, 0, AK_MAX_EXTENT, 16), f32, 3),
                  ATTNKIT_ERROR_LIMIT, "overflows");
    CHECK_REFUSED(form(attnkit_tensor_1d(NULL, ATTNKIT_Q8_0, 40), AK_ANY_DTYPE, 1),
                  ATTNKIT_ERROR_SHAPE, "[40] is no multiple of the q8_0 block");
    CHECK_REFUSED(ak_check_shape("x", &t, SHAPE(2, 4)), ATTNKIT_ERROR_SHAPE,
                  "x: shape is [2,3]; expected [2,4]");
}

TEST(checks, bad_memory_and_indices_are_refused)
{
    const char *data = arena_alloc(64);
    CHECK_OK(memory(attnkit_tensor_2d(NULL, ATTNKIT_F32, 0, 3)));
    CHECK_OK(memory(attnkit_tensor_1d(data + 2, ATTNKIT_Q4_0, 32)));
    /* The stride of an axis of size 1 is never used, so it may be anything. */
    CHECK_OK(memory(attnkit_tensor_view(data, ATTNKIT_F32, SHAPE(1, 2), AT(INT64_MIN + 1, 4))));
    CHECK_REFUSED(memory(attnkit_tensor_1d(NULL, ATTNKIT_F32, 3)), ATTNKIT_ERROR_ARGUMENT,
                  "x: data is null");
    CHECK_REFUSED(memory(attnkit_tensor_1d(data + 2, ATTNKIT_F32, 3)), ATTNKIT_ERROR_ARGUMENT,
                  "multiples of 4");
    CHECK_REFUSED(memory(attnkit_tensor_view(data, ATTNKIT_F16, SHAPE(2), AT(3))),
                  ATTNKIT_ERROR_ARGUMENT, "strides [3] must be multiples of 2");
    /* On a 32-bit host the first of these is 2 GiB, which its pointers could not tell from -2. */
    const int64_t vast[] = {AK_MAX_EXTENT + 4 - AK_MAX_EXTENT % 4, INT64_MAX - 3, INT64_MIN};
    for (int i = 0; i < COUNT_OF(vast); i++)
        CHECK_REFUSED(memory(attnkit_tensor_view(data, ATTNKIT_F32, SHAPE(2), AT(vast[i]))),
                      ATTNKIT_ERROR_LIMIT, "overflow");

    CHECK_OK(starts(VALUES(0, 2, 2, 5), 5, true));
    CHECK_OK(starts(VALUES(1, 4), 5, false));
    CHECK_REFUSED(starts(VALUES(1, 5), 5, true), ATTNKIT_ERROR_ARGUMENT, "runs from 1 to 5");
    CHECK_REFUSED(starts(VALUES(0, 4), 5, true), ATTNKIT_ERROR_ARGUMENT, "runs from 0 to 4");
    CHECK_REFUSED(starts(VALUES(0, 3, 2, 5), 5, true), ATTNKIT_ERROR_ARGUMENT, "2 is 2, after 3");
    CHECK_REFUSED(starts(VALUES(0, 6), 5, false), ATTNKIT_ERROR_ARGUMENT, "entry 1 is 6");
    CHECK_REFUSED(starts(VALUES(-1, 5), 5, false), ATTNKIT_ERROR_ARGUMENT, "entry 0 is -1");
}

TEST(checks, quotients_hold_on_both_sides_of_32_bits)
{
    static const int64_t sizes[] = {
        1, 7, INT32_MAX, UINT32_MAX, INT64_C(1) << 32, INT64_C(7) << 57};
    for (int i = 0; i < COUNT_OF(sizes); i++)
        for (int j = 0; j < COUNT_OF(sizes); j++) {
            const int64_t n = sizes[i];
            const int64_t d = sizes[j];
            CHECK(ak_quotient(n, d) == n / d && ak_quotient(-n, d) == -n / d &&
                      ak_parts_of(n, d) == ak_ceil_div(n, d),
                  "%" PRId64 " over %" PRId64, n, d);
        }
}

/* A caller's struct of `words` words, ending at a guard page. */
static uint64_t *given_struct(int64_t words)
{
    uint64_t *given = arena_alloc(words * 8);
    for (int64_t i = 0; i < words; i++)
        given[i] = i == 0 ? (uint64_t)words * 8 : i < 4;
    return given;
}

TEST(checks, structs_of_any_version_are_read_within_their_size)
{
    uint64_t copy[4];
    for (int64_t words = 1; words <= 6; words++) {
        memset(copy, ARENA_POISON, sizeof copy);
        CHECK_OK(ak_read_args("args", copy, sizeof copy, given_struct(words)));
        for (int64_t i = 1; i < 4; i++)
            CHECK(copy[i] == (i < words), "word %" PRId64 " of %" PRId64 " is wrong", i, words);
    }
    for (int byte = 32; byte < 48; byte++) {
        uint64_t *newer = given_struct(6);
        ((char *)newer)[byte] = 1;
        CHECK_REFUSED(ak_read_args("args", copy, sizeof copy, newer), ATTNKIT_ERROR_UNSUPPORTED,
                      "args: struct_size 48 covers a field");
    }
    static const uint64_t garbage[] = {0, 7, 33, 1 << 20, (UINT64_C(1) << 32) + 32, UINT64_MAX};
    for (int i = 0; i < COUNT_OF(garbage); i++) {
        uint64_t *given = given_struct(1);
        given[0] = garbage[i];
        CHECK_REFUSED(ak_read_args("args", copy, sizeof copy, given), ATTNKIT_ERROR_ARGUMENT,
                      "args: struct_size");
    }
    CHECK_REFUSED(ak_read_args("args", copy, sizeof copy, NULL), ATTNKIT_ERROR_ARGUMENT,
                  "args: is null");
}

static void *fail_on_another_thread(void *started_empty)
{
    *(bool *)started_empty = attnkit_last_error()[0] == '\0';
    attnkit_set_num_threads(-2);
    return NULL;
}

TEST(checks, a_message_belongs_to_its_thread)
{
    CHECK_REFUSED(attnkit_set_num_threads(-1), ATTNKIT_ERROR_ARGUMENT, "threads: -1");
    bool started_empty = false;
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, fail_on_another_thread, &started_empty) == 0, "no thread");
    pthread_join(thread, NULL);
    CHECK(started_empty, "a new thread saw another's message");
    CHECK_OK(attnkit_set_num_threads(0));
    CHECK(strstr(attnkit_last_error(), "threads: -1"), "it became \"%s\"", attnkit_last_error());

    char version[32];
    (void)snprintf(version, sizeof version, "%d.%d.%d", ATTNKIT_VERSION_MAJOR,
                   ATTNKIT_VERSION_MINOR, ATTNKIT_VERSION_PATCH);
    CHECK(strcmp(attnkit_version(), version) == 0, "the version is %s", attnkit_version());
}
