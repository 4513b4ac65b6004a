#include <stdio.h>
#include <stdlib.h>

#include "bench/bench.h"

void bench_fail(const char *reason)
{
    (void)fprintf(stderr, "attnkit_bench: %s\n", reason);
    exit(EXIT_FAILURE);
}
