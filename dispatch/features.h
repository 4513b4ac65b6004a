/* The optional CPU features: their names, their ISAs, and what each needs beside it. */
#ifndef AK_DISPATCH_FEATURES_H
#define AK_DISPATCH_FEATURES_H

#include "core/cpu.h"

/* Those of `features` that belong to `isa` and have their companions among `features`. */
uint32_t ak_usable_features(attnkit_isa isa, uint32_t features);

/* A list of names, as ATTNKIT_DISABLE_CPU_FEATURES holds it. */
typedef struct {
    uint32_t features;
    char unknown[48]; /* the start of the first word that names no feature; empty if all do */
} ak_feature_list;

/* `text` has names in any letter case, between commas or white space. */
ak_feature_list ak_parse_features(const char *text);

/* Refuses a list with an unknown name. `variable` is where it came from. */
attnkit_status ak_check_features(const char *variable, const ak_feature_list *list);

#endif
