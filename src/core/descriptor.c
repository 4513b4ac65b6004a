#include "core/descriptor.h"

#include "attnkit/tensor.h"
#include "core/error.h"

attnkit_status ak_read_precision(int32_t given, ak_precision *precision)
{
    switch ((attnkit_precision)given) {
    case ATTNKIT_PRECISION_DEFAULT: return ATTNKIT_OK;
    case ATTNKIT_PRECISION_F32: *precision = AK_PRECISION_F32; return ATTNKIT_OK;
    case ATTNKIT_PRECISION_F16: *precision = AK_PRECISION_F16; return ATTNKIT_OK;
    case ATTNKIT_PRECISION_BF16: *precision = AK_PRECISION_BF16; return ATTNKIT_OK;
    case ATTNKIT_PRECISION_INT8: *precision = AK_PRECISION_INT8; return ATTNKIT_OK;
    }
    return AK_FAIL(ATTNKIT_ERROR_ARGUMENT,
                   "precision: %" PRId32 " is not one of f32 (1), f16 (2), bf16 (3), int8 (4)",
                   given);
}

const char *ak_precision_name(ak_precision precision)
{
    static const char *const names[] = {"f32", "f16", "bf16", "int8"};
    return names[precision];
}

static _Thread_local const char *last_kernel;

void ak_note_kernel(const char *name) { last_kernel = name; }

const char *attnkit_last_kernel(void) { return last_kernel ? last_kernel : ""; }
