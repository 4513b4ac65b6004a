/* Keeping the library in memory. */
#ifndef AK_DISPATCH_PIN_H
#define AK_DISPATCH_PIN_H

/* Makes unloading do nothing to the shared object that holds this code: libattnkit, the Python
 * module, or a plug-in that links the static library, with whatever flags. Idle threads go on
 * running its code and OpenMP's, and each new load would take more thread-specific keys. */
void ak_pin_library(void);

#endif
