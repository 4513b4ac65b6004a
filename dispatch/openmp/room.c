#include "dispatch/openmp/room.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

#include "core/base.h"

/* Held during the trial, to stand for what libgomp allocates for a team and for each member. */
enum { TEAM_BYTES = 256 << 10, MEMBER_BYTES = 1024 };

static size_t stack_bytes; /* 0 for the system's default */

/* A count of KiB, or of the unit that follows it. 0 if the variable is unset. */
static size_t read_size(const char *variable)
{
    static const char units[] = "bkmg";
    const char *text = getenv(variable);
    if (!text)
        return 0;
    char *end;
    const size_t count = strtoul(text, &end, 10);
    end += strspn(end, " \t");
    const char *unit = strchr(units, *end ? tolower((unsigned char)*end) : 'k');
    return unit ? count << 10 * (unit - units) : 0;
}

void ak_read_stack_size(void)
{
    stack_bytes = read_size("OMP_STACKSIZE");
    if (stack_bytes == 0)
        stack_bytes = read_size("GOMP_STACKSIZE");
}

typedef struct {
    pthread_t thread;
    pthread_mutex_t *gate;
    long kernel_id;
} stand_in;

static void *wait_at_gate(void *opaque)
{
    stand_in *self = opaque;
#ifdef __linux__
    self->kernel_id = syscall(SYS_gettid);
#endif
    pthread_mutex_lock(self->gate);
    pthread_mutex_unlock(self->gate);
    return NULL;
}

/* Linux counts a thread against the limits for a moment after it has been joined. */
static bool has_left(const stand_in *ended)
{
    pthread_join(ended->thread, NULL);
#ifdef __linux__
    enum { NAPS = 1000, NAP_MICROSECONDS = 50 };
    for (int naps = 0; syscall(SYS_tgkill, getpid(), ended->kernel_id, 0) == 0; naps++) {
        if (naps == NAPS)
            return false;
        usleep(NAP_MICROSECONDS);
    }
#endif
    return true;
}

int32_t ak_room_for_threads(int32_t wanted)
{
    stand_in *stand_ins = malloc(TEAM_BYTES + (size_t)wanted * (MEMBER_BYTES + sizeof *stand_ins));
    if (!stand_ins)
        return 0;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_bytes > 0)
        pthread_attr_setstacksize(&attributes, stack_bytes);

    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&gate);
    int32_t started = 0;
    for (; started < wanted; started++) {
        stand_in *next = &stand_ins[started];
        next->gate = &gate;
        if (pthread_create(&next->thread, &attributes, wait_at_gate, next) != 0)
            break;
    }
    pthread_mutex_unlock(&gate);

    int32_t room = 0;
    for (int32_t i = 0; i < started; i++)
        room += has_left(&stand_ins[i]);
    pthread_mutex_destroy(&gate);
    pthread_attr_destroy(&attributes);
    free(stand_ins);
    return room;
}
