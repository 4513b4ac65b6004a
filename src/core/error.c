#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/base.h"

static _Thread_local char message[AK_MESSAGE_BYTES];

void ak_set_error(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    (void)vsnprintf(message, sizeof message, format, values);
    va_end(values);
}

const char *attnkit_last_error(void) { return message; }

const char *attnkit_status_name(attnkit_status status)
{
    static const char *const names[] = {"ok",    "argument",    "shape",  "dtype", "overlap",
                                        "limit", "unsupported", "memory", "busy"};
    return (uint32_t)status < AK_COUNT_OF(names) ? names[status] : "unknown";
}
