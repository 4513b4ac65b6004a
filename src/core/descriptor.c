#include "core/descriptor.h"

#include "attnkit/context.h"

static _Thread_local const char *last_kernel;

void ak_note_kernel(const char *name) { last_kernel = name; }

const char *attnkit_last_kernel(void) { return last_kernel ? last_kernel : ""; }
