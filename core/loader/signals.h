/* Undoes what a library does to the program's signals as it loads, as UCX does (promise 10). */
#ifndef LOADER_SIGNALS_H
#define LOADER_SIGNALS_H

/* One thread at a time is between these two, so none takes another's library for the program. */
void signals_save(void);
void signals_restore(void);

#endif
