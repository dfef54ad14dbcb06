/* A worker's ports are the listening sockets that appear while it is made and have a handler in
 * UCX. */
#include "ports.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <ucs/async/async_fwd.h>

static pthread_mutex_t making = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;
static port_list *lists;

static void forget_parent(void)
{
    pthread_mutex_init(&making, NULL);
    pthread_mutex_init(&listing, NULL);
    lists = NULL;
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, forget_parent);
}

static bool add_if_new_listener(port_list *ports, int descriptor)
{
    int listens = 0;
    socklen_t length = sizeof listens;
    struct stat file;
    (void)getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &length);
    if (!listens || fstat(descriptor, &file) != 0)
        return true;
    for (size_t i = 0; i < ports->count; i++)
        if (ports->all[i].socket == file.st_ino)
            return true;
    worker_port *grown = realloc(ports->all, (ports->count + 1) * sizeof *grown);
    if (!grown)
        return false;
    ports->all = grown;
    grown[ports->count++] = (worker_port){descriptor, file.st_ino};
    return true;
}

static bool add_listeners(port_list *ports)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return errno == ENOENT;
    bool added = true;
    for (const struct dirent *entry = NULL; added && (entry = readdir(folder));)
        added = add_if_new_listener(ports, (int)strtol(entry->d_name, NULL, 10));
    closedir(folder);
    return added;
}

bool ports_begin(port_list *ports)
{
    pthread_mutex_lock(&making);
    if (add_listeners(ports))
        return true;
    ports->count = 0;
    pthread_mutex_unlock(&making);
    return false;
}

bool ports_end(port_list *ports)
{
    const size_t earlier = ports->count;
    const bool found = add_listeners(ports);
    const size_t all = ports->count;
    ports->count = 0;
    /* The only way to ask for a handler is to set its events, here to those that it has. */
    for (size_t i = earlier; i < all; i++)
        if (ucs_async_modify_handler(ports->all[i].descriptor,
                                     UCS_EVENT_SET_EVREAD | UCS_EVENT_SET_EVERR) == UCS_OK)
            ports->all[ports->count++] = ports->all[i];
    pthread_mutex_unlock(&making);

    pthread_mutex_lock(&listing);
    ports->next = lists;
    lists = ports;
    pthread_mutex_unlock(&listing);
    return found;
}

void ports_free(port_list *ports)
{
    pthread_mutex_lock(&listing);
    port_list **link = &lists;
    while (*link && *link != ports)
        link = &(*link)->next;
    if (*link)
        *link = ports->next;
    pthread_mutex_unlock(&listing);
    free(ports->all);
}

void ports_release_all(void)
{
    pthread_mutex_lock(&listing);
    struct stat file;
    for (const port_list *ports = lists; ports; ports = ports->next)
        for (size_t i = 0; i < ports->count; i++)
            if (fstat(ports->all[i].descriptor, &file) == 0 && file.st_ino == ports->all[i].socket)
                (void)ucs_async_remove_handler(ports->all[i].descriptor, false);
    pthread_mutex_unlock(&listing);
}
