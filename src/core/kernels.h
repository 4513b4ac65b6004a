/* An ISA's kernel table: one small table per family, each defined in src/<isa>/<family>.c. */
#ifndef AK_CORE_KERNELS_H
#define AK_CORE_KERNELS_H

#include "attnkit/context.h"
#include "core/cpu.h"

/* X(family, isa) for each family. core/<family>_kernels.h defines struct ak_<family>_kernels. */
// clang-format off
#define AK_KERNEL_FAMILIES(X, isa) \
    X(linear, isa) \
    X(gemm, isa) \
    X(attention, isa) \
    X(layout, isa) \
    X(norm, isa) \
    X(row, isa) \
    X(serving, isa) \
    /* end */
// clang-format on

#define AK_FAMILY_FIELD(family, isa) const struct ak_##family##_kernels *family;
#define AK_FAMILY_NAME(family, isa) const char *family;

typedef struct {
    attnkit_isa isa;
    ak_cpu cpu;
    AK_KERNEL_FAMILIES(AK_FAMILY_FIELD, )
    struct {
        AK_KERNEL_FAMILIES(AK_FAMILY_NAME, )
    } names; /* "family/isa", for ak_note_kernel where a family has no descriptors */
} ak_kernels;

#endif
