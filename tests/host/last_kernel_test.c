/* Every operator says which kernel it ran. */
#include <stdio.h>

#include "host/samples.h"

#include "core/descriptor.h"

KERNEL_TEST(last_kernel, names_the_isa_after_every_operator)
{
    for (int64_t i = 0; i < sample_count(); i++) {
        const sample call = sample_make(i, 0);
        ak_note_kernel("stale");
        CHECK_OK(sample_run(&call, test_context(isa, 2)));
        const char *name = attnkit_last_kernel();
        char part[16];
        (void)snprintf(part, sizeof part, "/%s", attnkit_isa_name(isa));
        CHECK(strstr(name, part), "the kernel is \"%s\"", name);
        CHECK(attnkit_copy(NULL, NULL) != ATTNKIT_OK && attnkit_last_kernel() == name,
              "a refused call changed the name");
    }
}
