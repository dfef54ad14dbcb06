/* Which ranks MPI can serve, and how they find each other through it. */
#ifndef MPI_BOOT_H
#define MPI_BOOT_H

#include <ferry/plugin.h>

/* The slots boot and accepts. */
ferry_status boot_start(const ferry_instance *instance, ferry_boot *boot);
ferry_status boot_accepts(const ferry_view *view);

/* Collective: starts MPI if need be, and gives each of the view's ranks in library_parent(). */
ferry_status boot_join(ferry_view *view, int *parent_ranks);

#endif
