#include "pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

char *pages_allocate(size_t size, bool is_sparse)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | (is_sparse ? MAP_NORESERVE : 0), -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    madvise(start, size, MADV_HUGEPAGE);
    return start;
}

void pages_free(char *start, size_t size)
{
    if (start)
        munmap(start, size);
}

void pages_drop(char *start, size_t size)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = -(uintptr_t)start % page;
    if (size >= lead + page)
        madvise(start + lead, (size - lead) / page * page, MADV_DONTNEED);
}

void pages_keep_holes(char *start, size_t size) { madvise(start, size, MADV_NOHUGEPAGE); }
