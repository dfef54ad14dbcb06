/* Requests that the program has freed while they ran. */
#ifndef COMPAT_FREED_H
#define COMPAT_FREED_H

/* Ends them all. Every rank calls it. */
void freed_requests_close(void);

#endif
