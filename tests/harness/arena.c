#include "harness/arena.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness/check.h"

/* The usable part of a mapping, which has a guard page on each side. */
typedef struct {
    char *start;
    size_t size;
} region;

static region regions[8192];
static int64_t region_count;

static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

static region map_region(int64_t bytes)
{
    const size_t page = page_size();
    const size_t size = ((size_t)bytes / page + 1) * page;
    char *mapping = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mapping != MAP_FAILED && region_count < COUNT_OF(regions), "the arena is full");
    const region usable = {mapping + page, size};
    CHECK(mprotect(usable.start, size, PROT_READ | PROT_WRITE) == 0, "mprotect failed");
    memset(usable.start, ARENA_POISON, size);
    regions[region_count++] = usable;
    return usable;
}

void *arena_alloc(int64_t bytes)
{
    const region usable = map_region(bytes);
    return usable.start + usable.size - bytes;
}

void *arena_alloc_after_guard(int64_t bytes) { return map_region(bytes).start; }

void arena_freeze(const void *pointer)
{
    for (int64_t i = 0; i < region_count; i++)
        if ((uintptr_t)pointer - (uintptr_t)regions[i].start <= regions[i].size)
            CHECK(mprotect(regions[i].start, regions[i].size, PROT_READ) == 0, "mprotect failed");
}

void arena_reset(void)
{
    for (int64_t i = 0; i < region_count; i++)
        munmap(regions[i].start - page_size(), regions[i].size + 2 * page_size());
    region_count = 0;
}
