/* One connection of the mesh, once it is made: it carries notices, and ends with the neighbor. */
#ifndef UCX_MESH_LINK_H
#define UCX_MESH_LINK_H

#include "lifeline.h"
#include "roster.h"

typedef struct {
    enum { SUBTREE_LEFT = 1, VERDICT, AWAITED, PULSE } kind;
    ferry_failure verdict;
} notice;

typedef struct {
    int socket; /* or -1 */
    grasp lifeline;
    rank_name name;

    int64_t ends; /* although a child of the neighbor's holds it open; or INT64_MAX */
    notice incoming;
    size_t got;
} mesh_link;

typedef enum { LINK_IS_QUIET, LINK_HAS_NOTICE, LINK_HAS_ENDED, LINK_IS_CUT } link_news;

mesh_link mesh_link_to(rank_name neighbor);
/* From now on it is cut if the neighbor's host is silent for that long. */
void mesh_link_keep_alive(const mesh_link *link, int64_t timeout);
/* Again does no harm. */
void mesh_link_close(mesh_link *link);

/* A link that cannot be written to has ended, which reading it tells. */
void mesh_link_tell(const mesh_link *link, const notice *news);
/* When the socket is readable, or at `ends`. A notice is in `incoming`, and more may follow. A link
 * that has ended or is cut is closed, and errno tells of the cut. */
link_news mesh_link_read(mesh_link *link);
/* When the lifeline is readable. */
void mesh_link_read_lifeline(mesh_link *link);

#endif
