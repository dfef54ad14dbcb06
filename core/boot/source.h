/* The sources of a world's ranks. Each fills a ferry_boot whose timeout is preset. */
#ifndef BOOT_SOURCE_H
#define BOOT_SOURCE_H

#include "boot/launcher.h"
#include "loader/plugins.h"

/* What ferry_init() was given. */
typedef struct {
    const ferry_options *options;
    plugin_list *plugins;
    const ferry_services *services;
    const logger *log;
    const char *token; /* boot.token */
    const char *hints; /* boot.plugins */
} boot_request;

/* The threads of this process that pass one name. It returns once all have come. */
ferry_status group_open(const ferry_options *options, ferry_boot *boot);

/* Ranks that meet at rank 0's address. It returns once all have come. */
ferry_status rendezvous_open(const boot_request *request, const announcement *ranks,
                             ferry_boot *boot);

/* Whether the launcher's own variables give such an address. */
bool rendezvous_is_implied(const announcement *ranks);

/* Why the plugins that boot.plugins calls for could not be asked. */
typedef struct {
    char reason[512];       /* "" if all could */
    bool library_is_here;   /* the library behind one of them is in this process */
    bool library_is_wanted; /* `backend` lists one that has such a library, and may yet start it */
} unasked_plugins;

/* The first plugin that knows the ranks. boot->allgather stays NULL if none does. */
ferry_status delegate_open(const boot_request *request, const announcement *ranks, ferry_boot *boot,
                           unasked_plugins *unasked);

/* The PMI-1 server at PMI_FD. */
ferry_status pmi_open(const announcement *ranks, ferry_boot *boot);

/* ---- process.c: a launcher's rank is one process, which makes one world at a time ---- */

/* The turn orders threads that make worlds at once, whose exchanges would otherwise mix. */
bool process_try_turn(void);
void process_take_turn(void);
void process_end_turn(void);

/* Claims the rank for this process until it exits or execs. Children inherit the launcher's
 * variables and connections, and would otherwise speak in their parent's name. Needs the turn. */
ferry_status process_claim_rank(const announcement *ranks, const char *token);

#endif
