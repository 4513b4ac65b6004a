/* The examples end at their first failure. */
#ifndef EXAMPLES_REQUIRE_H
#define EXAMPLES_REQUIRE_H

#include <stdio.h>
#include <stdlib.h>

#include <attnkit/attnkit.h>

static inline void require(bool condition, const char *reason)
{
    if (!condition) {
        (void)fprintf(stderr, "%s\n", reason);
        exit(EXIT_FAILURE);
    }
}

static inline void check(attnkit_status status)
{
    require(status == ATTNKIT_OK, attnkit_last_error());
}

#endif
