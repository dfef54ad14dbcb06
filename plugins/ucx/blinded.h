/* Runs a function that must not read another process's memory, although it will try. */
#ifndef UCX_BLINDED_H
#define UCX_BLINDED_H

typedef struct blinded blinded;

/* Returns NULL if the system refuses a thread, or the filter for it. */
blinded *blinded_hire(void);
/* At most once. In `work`, process_vm_readv() fails with ESRCH. This cannot fail. */
void blinded_run(blinded *b, void (*work)(void *), void *argument);
/* NULL is ignored. */
void blinded_dismiss(blinded *b);

#endif
