/* The sockets on which a worker accepts TCP connections, of which UCX tells nothing. */
#ifndef UCX_PORTS_H
#define UCX_PORTS_H

#include <ferry/plugin.h>

#include <sys/types.h>

typedef struct {
    int descriptor;
    ino_t socket; /* since another thread may close it, and so free the number */
} worker_port;

typedef struct port_list {
    worker_port *all;
    size_t count;
    struct port_list *next; /* of the process's */
} port_list;

/* Call the first before a worker is made and, if it succeeds, the second after. Only one thread at
 * a time is between them. They return false if memory or descriptors are short. */
bool ports_begin(port_list *ports);
bool ports_end(port_list *ports);
/* After the worker has ended, whatever the two returned. */
void ports_free(port_list *ports);

/* UCX closes a port on which it cannot accept, but keeps the handler, and with it its thread; and
 * no later worker could use that descriptor's number. It logs the failure just before, which is the
 * time for this: it drops the handlers of all workers' ports, since the log names none. */
void ports_release_all(void);

#endif
