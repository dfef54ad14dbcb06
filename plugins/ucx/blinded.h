/* Runs a function that must not read another process's memory, although it will try. */
#ifndef UCX_BLINDED_H
#define UCX_BLINDED_H

/* In `work`, process_vm_readv() fails with ESRCH. If the system refuses a thread or a filter for
 * that, `work` runs all the same. */
void blinded_run(void (*work)(void *), void *argument);

#endif
