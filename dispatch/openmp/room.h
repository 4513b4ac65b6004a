/* Whether the system would let OpenMP start more threads. Only trying tells: the limit may be on
 * the user's processes, a container's, the address space or committed memory. */
#ifndef AK_DISPATCH_OPENMP_ROOM_H
#define AK_DISPATCH_OPENMP_ROOM_H

#include <stdint.h>

/* Reads the size of stack that OpenMP's variables ask for. */
void ak_read_stack_size(void);

/* Starts up to `wanted` threads like OpenMP's, ends them, and returns how many there were. */
int32_t ak_room_for_threads(int32_t wanted);

#endif
