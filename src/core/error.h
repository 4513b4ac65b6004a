/* Failing with a message. */
#ifndef AK_CORE_ERROR_H
#define AK_CORE_ERROR_H

#include <inttypes.h>

#include "attnkit/status.h"

#define AK_MESSAGE_BYTES 256

/* Sets this thread's message, which reads "argument: what is wrong, with the values". */
__attribute__((cold, format(printf, 1, 2))) void ak_set_error(const char *format, ...);

/* Sets the message and yields `status`. A macro, so that analysers see that it is not OK. */
#define AK_FAIL(status, ...) (ak_set_error(__VA_ARGS__), (status))

/* Returns the status of `call` from the enclosing function unless it is OK. */
#define AK_TRY(call)                                                                               \
    do {                                                                                           \
        const attnkit_status ak_status = (call);                                                   \
        if (ak_status != ATTNKIT_OK)                                                               \
            return ak_status;                                                                      \
    } while (0)

#endif
