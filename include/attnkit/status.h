/* Version, statuses and error messages. */
#ifndef ATTNKIT_STATUS_H
#define ATTNKIT_STATUS_H

#define ATTNKIT_VERSION_MAJOR 0
#define ATTNKIT_VERSION_MINOR 2
#define ATTNKIT_VERSION_PATCH 0

#if defined(_WIN32) && defined(ATTNKIT_BUILDING_SHARED)
#define ATTNKIT_API __declspec(dllexport)
#elif defined(ATTNKIT_BUILDING_SHARED)
#define ATTNKIT_API __attribute__((visibility("default")))
#else
#define ATTNKIT_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* A call that returns anything but ATTNKIT_OK has written to none of its outputs. */
typedef enum attnkit_status {
    ATTNKIT_OK = 0,
    ATTNKIT_ERROR_ARGUMENT = 1,    /* a null pointer, or an option or index out of range */
    ATTNKIT_ERROR_SHAPE = 2,       /* a wrong rank, or sizes that do not fit together */
    ATTNKIT_ERROR_DTYPE = 3,       /* a dtype that this argument does not take */
    ATTNKIT_ERROR_OVERLAP = 4,     /* an output shares memory with itself or another argument */
    ATTNKIT_ERROR_LIMIT = 5,       /* a size overflows, or is past a documented limit */
    ATTNKIT_ERROR_UNSUPPORTED = 6, /* an ISA that cannot run here, or a field of a later version */
    ATTNKIT_ERROR_MEMORY = 7,      /* allocation failed, or the caller's memory is too small */
    ATTNKIT_ERROR_BUSY = 8,        /* another call is using the context */
} attnkit_status;

/* "ok", "shape" and so on, as a label for logs and metrics; "unknown" for the rest. */
ATTNKIT_API const char *attnkit_status_name(attnkit_status status);

/* Why this thread's latest failed call failed, as in "k: head size 64 differs from q's 128".
 * Never null, and valid until this thread's next failure. Success leaves it unchanged. */
ATTNKIT_API const char *attnkit_last_error(void);

/* The linked library's version, as "major.minor.patch". */
ATTNKIT_API const char *attnkit_version(void);

#ifdef __cplusplus
}
#endif

#endif
