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

static void fill_page(void *first, int64_t page, int32_t worker)
{
    (void)worker;
    ((volatile char *)first)[page * HUGE_PAGE] = 0;
}

void pages_fill(team *t, char *start, size_t size)
{
    const size_t lead = -(uintptr_t)start % HUGE_PAGE;
    if (size > lead)
        team_parallel_for(t, fill_page, start + lead, (int64_t)((size - lead - 1) / HUGE_PAGE + 1));
}

void pages_drop(char *start, size_t size)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = -(uintptr_t)start % page;
    if (size >= lead + page)
        madvise(start + lead, (size - lead) / page * page, MADV_DONTNEED);
}

void pages_keep_holes(char *start, size_t size) { madvise(start, size, MADV_NOHUGEPAGE); }
