#include "dispatch/pin.h"

static const char inside_library;

#ifdef _WIN32
#include <windows.h>

void ak_pin_library(void)
{
    HMODULE module;
    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       &inside_library, &module);
}

#else
#include <dlfcn.h>
#include <stdbool.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

/* A program cannot be unloaded, and Linux would search the disk for its name. */
static bool is_program(const Dl_info *object)
{
#ifdef __linux__
    Dl_info program;
    const void *entry = (const void *)getauxval(AT_ENTRY); // NOLINT(performance-no-int-to-ptr)
    return dladdr(entry, &program) && program.dli_fbase == object->dli_fbase;
#else
    (void)object;
    return false;
#endif
}

void ak_pin_library(void)
{
    Dl_info object;
    if (!dladdr(&inside_library, &object) || is_program(&object))
        return;
    /* Looked up, because naming dlopen makes glibc warn whoever links a static program. */
    void *(*const load)(const char *, int) = dlsym(RTLD_DEFAULT, "dlopen");
    if (load)
        load(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

#endif
