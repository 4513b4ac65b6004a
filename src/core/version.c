#include "attnkit/status.h"

#define DOTTED(major, minor, patch) #major "." #minor "." #patch
#define EXPAND_DOTTED(...) DOTTED(__VA_ARGS__)

const char *attnkit_version(void)
{
    return EXPAND_DOTTED(ATTNKIT_VERSION_MAJOR, ATTNKIT_VERSION_MINOR, ATTNKIT_VERSION_PATCH);
}
