/* Prints the defaults that the library chose at load time, or why it could not.
 *
 * The linker routes two of the library's calls here, to show it a machine with 64 CPUs whose files
 * are those under the working directory. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "attnkit/attnkit.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the linker chooses these names.
int __wrap_omp_get_num_procs(void);
int __wrap_open(const char *path, int flags);

int __wrap_omp_get_num_procs(void) { return 64; }
int __wrap_open(const char *path, int flags) { return openat(AT_FDCWD, path + 1, flags); }
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*)

int main(void)
{
    attnkit_context *context;
    const attnkit_status status = attnkit_context_create(NULL, &context);
    if (status == ATTNKIT_OK) {
        printf("isa %s, %d threads\n", attnkit_isa_name(attnkit_context_isa(context)),
               (int)attnkit_context_threads(context));
        uint64_t features;
        if (getenv("PRINT_FEATURES") && attnkit_context_cpu_features(NULL, &features) == ATTNKIT_OK)
            printf("features %d\n", (int)features);
        attnkit_context_destroy(context);
        return 0;
    }
    printf("status %d: %s\n", (int)status, attnkit_last_error());

    const attnkit_context_options explicit = {
        .struct_size = sizeof explicit, .isa = ATTNKIT_ISA_SCALAR, .threads = 1};
    if (attnkit_context_create(&explicit, &context) == ATTNKIT_OK) {
        printf("explicit options work\n");
        attnkit_context_destroy(context);
    }
    return 0;
}
