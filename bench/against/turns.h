/* Sending the rows' calls to one of two libraries in this process. */
#ifndef BENCH_AGAINST_TURNS_H
#define BENCH_AGAINST_TURNS_H

typedef enum { THIS_TREE, BASE, LIBRARY_COUNT } library;

/* Both run on the same inputs and outputs, but each on the weights that it packed itself. */
void give_turn_to(library next);

/* Call before the row's arguments go out of scope. */
void end_turns(void);

/* Why the base refused its last call. */
const char *base_attnkit_last_error(void);

#endif
