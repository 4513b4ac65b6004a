/* Preloaded, this makes ggml look like another: OTHER_GGML is "version" or "operators". */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "ggml.h"

static bool differs_in(const char *what)
{
    const char *setting = getenv("OTHER_GGML");
    return setting && strcmp(setting, what) == 0;
}

const char *ggml_version(void)
{
    const char *(*const real)(void) = dlsym(RTLD_NEXT, "ggml_version");
    return differs_in("version") ? "0.9.4" : real();
}

/* As if one had been inserted. */
const char *ggml_op_name(enum ggml_op op)
{
    const char *(*const real)(enum ggml_op) = dlsym(RTLD_NEXT, "ggml_op_name");
    return real(differs_in("operators") && op > GGML_OP_ROPE ? op - 1 : op);
}
