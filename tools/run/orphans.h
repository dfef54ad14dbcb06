/* Ends all of a process's descendants, however they have detached themselves. */
#ifndef TOOLS_RUN_ORPHANS_H
#define TOOLS_RUN_ORPHANS_H

#include <stdbool.h>

/* Makes this process the parent of any descendant that loses its own. It refuses if there are
 * children already: those came through exec, and are somebody else's. */
bool orphans_adopt(void);

/* Kills and reaps the children, and those that this makes children, until none is left. */
void orphans_end(void);

#endif
