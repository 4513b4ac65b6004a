/* Times each row on this tree's library and on the base's, in turns, and fails if one is slower.
 *
 *   attnkit_bench_against [PATTERN...]
 *
 * A shared machine's speed wanders by more than the margin, but little between one call and the
 * next. So each pair of neighbouring turns gives a ratio, and their median is the result. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/against/turns.h"
#include "bench/clock.h"
#include "bench/rows.h"

#define MARGIN 1.03
#define TURN_SECONDS 1e-3
#define ROUND_SECONDS 1.5

enum { LEAST_ROUND_PAIRS = 8, MOST_ROUND_PAIRS = 1024, MOST_ROUNDS = 6 };

typedef struct {
    double ratios[MOST_ROUNDS * MOST_ROUND_PAIRS];
    int64_t pairs;
    double best[LIBRARY_COUNT];
} timings;

/* A median, and an interval that holds the true one 19 times in 20. */
typedef struct {
    double low, median, high;
} estimate;

static int rows_slower, rows_unsure;

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* How many ratios lie below the true median is binomial, whatever the noise's distribution. */
static estimate estimate_ratio(timings *t)
{
    const int64_t n = t->pairs;
    qsort(t->ratios, (size_t)n, sizeof *t->ratios, compare_doubles);
    const int64_t outside = (int64_t)fmax(0, ((double)n - 1.96 * sqrt((double)n) - 1) / 2);
    return (estimate){t->ratios[outside], (t->ratios[(n - 1) / 2] + t->ratios[n / 2]) / 2,
                      t->ratios[n - 1 - outside]};
}

static void time_pair(timings *t, const bench_row *row, int64_t calls)
{
    double seconds[LIBRARY_COUNT];
    for (int64_t turn = 0; turn < LIBRARY_COUNT; turn++) {
        const library next = (turn + t->pairs) % 2 ? BASE : THIS_TREE; /* neither always leads */
        give_turn_to(next);
        if (calls > 1) /* a short call would feel the other's code and scratch in the caches */
            bench_time_calls(row, 1);
        seconds[next] = bench_time_calls(row, calls);
        t->best[next] = fmin(t->best[next], seconds[next]);
    }
    t->ratios[t->pairs++] = seconds[THIS_TREE] / seconds[BASE];
}

static void time_round(timings *t, const bench_row *row, int64_t calls)
{
    const double deadline = seconds_now() + (row->in_sweep ? ROUND_SECONDS / 8 : ROUND_SECONDS);
    for (int pair = 0;
         pair < LEAST_ROUND_PAIRS || (pair < MOST_ROUND_PAIRS && seconds_now() < deadline); pair++)
        time_pair(t, row, calls);
}

static bool is_unsure(estimate ratio) { return ratio.low <= MARGIN && MARGIN < ratio.high; }

static void time_in_turns(const bench_row *row)
{
    static timings t;
    t.pairs = 0;
    t.best[THIS_TREE] = t.best[BASE] = INFINITY;
    give_turn_to(THIS_TREE);
    bench_time_calls(row, 1);
    const int64_t calls = (int64_t)(TURN_SECONDS / bench_time_calls(row, 1)) + 1;
    estimate ratio;
    int rounds = 0;
    do {
        time_round(&t, row, calls);
        ratio = estimate_ratio(&t);
    } while (is_unsure(ratio) && ++rounds < MOST_ROUNDS);

    const bool is_slower = ratio.median > MARGIN;
    rows_slower += is_slower;
    rows_unsure += is_unsure(ratio);
    printf("%-40s %10.4f %10.4f %6.3f  %5.3f-%5.3f %6d%s%s\n", row->name, 1e3 * t.best[BASE],
           1e3 * t.best[THIS_TREE], ratio.median, ratio.low, ratio.high, (int)t.pairs,
           is_slower ? "  slower" : "", is_unsure(ratio) ? "  unsure" : "");
}

static void compare_row(const bench_row *row)
{
    give_turn_to(BASE);
    if (row->run(row->args) == ATTNKIT_OK)
        time_in_turns(row);
    else
        printf("%-40s skipped: the base says \"%s\"\n", row->name, base_attnkit_last_error());
    end_turns();
}

int main(int argc, char **argv)
{
    (void)argc;
    if (!attnkit_context_isa(NULL) || !attnkit_context_threads(NULL))
        bench_fail(attnkit_last_error());
    printf("%s, %d threads. Times are the best; a ratio above 1 means that this tree is slower.\n",
           attnkit_isa_name(attnkit_context_isa(NULL)), attnkit_context_threads(NULL));
    printf("%-40s %10s %10s %6s  %11s %6s\n", "row", "base ms", "this ms", "ratio", "95% range",
           "pairs");
    bench_measure_rows(argv + 1, compare_row);
    printf("%d rows more than %.0f%% slower; %d unsure\n", rows_slower, 100 * (MARGIN - 1),
           rows_unsure);
    return rows_slower ? EXIT_FAILURE : EXIT_SUCCESS;
}
