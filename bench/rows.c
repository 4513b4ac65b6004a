#include "bench/rows.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "bench/clock.h"
#include "core/base.h"

typedef struct {
    const char *name;
    void (*rows)(void);
    bool on_request;
} family;

attnkit_context *bench_context;

static family families[32];
static int64_t family_count;

static struct {
    char **patterns;
    void (*measure)(const bench_row *row);
    const family *family;
    char row_name[96];
    int64_t rows_measured;
} walk;

void bench_register(const char *name, void (*rows)(void), bool on_request)
{
    if (family_count == AK_COUNT_OF(families))
        bench_fail("too many families");
    families[family_count++] = (family){name, rows, on_request};
}

bool bench_begin(const char *format, ...)
{
    char *name = walk.row_name;
    const size_t prefix = (size_t)snprintf(name, sizeof walk.row_name, "%s/", walk.family->name);
    va_list values;
    va_start(values, format);
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it overlooks the va_start.
    (void)vsnprintf(name + prefix, sizeof walk.row_name - prefix, format, values);
    va_end(values);
    for (char **pattern = walk.patterns; *pattern; pattern++)
        if (fnmatch(*pattern, name, 0) == 0 &&
            (!walk.family->on_request || strncmp(*pattern, name, prefix - 1) == 0))
            return true;
    return !*walk.patterns && !walk.family->on_request;
}

void bench_finish(attnkit_status (*run)(const void *), const void *args, double flops, double bytes)
{
    bench_finish_row((bench_row){.run = run, .args = args, .flops = flops, .bytes = bytes});
}

void bench_finish_row(bench_row row)
{
    row.name = walk.row_name;
    row.in_sweep = walk.family->on_request;
    walk.measure(&row);
    (void)fflush(stdout);
    bench_free_all();
    walk.rows_measured++;
}

void bench_measure_rows(char **patterns, void (*measure)(const bench_row *row))
{
    walk.patterns = patterns;
    walk.measure = measure;
    for (walk.family = families; walk.family < families + family_count; walk.family++)
        walk.family->rows();
    if (walk.rows_measured == 0)
        bench_fail("no row matches; try a pattern such as 'attention/*'");
}

double bench_time_calls(const bench_row *row, int64_t calls)
{
    const double start = seconds_now();
    for (int64_t i = 0; i < calls; i++)
        if (row->run(row->args) != ATTNKIT_OK)
            bench_fail(attnkit_last_error());
    return (seconds_now() - start) / (double)calls;
}
