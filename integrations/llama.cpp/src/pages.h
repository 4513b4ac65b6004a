/* Memory in whole pages, so that parts of it can go back to the system. */
#ifndef GGML_ATTNKIT_PAGES_H
#define GGML_ATTNKIT_PAGES_H

#include "team.h"

enum { HUGE_PAGE = 2 << 20 };

/* Zeroed, and in huge pages where the system has them. With `is_sparse`, most of it may stay
 * untouched, so the system is not asked to promise it. Null if there is no memory. */
char *pages_allocate(size_t size, bool is_sparse);
void pages_free(char *start, size_t size);

/* Within a node's call: has each huge page of an unused range cleared by one thread. Threads that
 * reach a new page together would each clear one, and clearing is most of a model's loading. */
void pages_fill(team *t, char *start, size_t size);

/* Gives back the pages that lie wholly in the range. Those of a file are read again when they are
 * touched, and those from pages_allocate become zeros. */
void pages_drop(char *start, size_t size);

/* Keeps the system from filling dropped pages again, in order to make huge ones. */
void pages_keep_holes(char *start, size_t size);

#endif
