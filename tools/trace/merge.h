/* The work of `ferry trace`, which needs jansson. */
#ifndef TOOLS_TRACE_MERGE_H
#define TOOLS_TRACE_MERGE_H

/* Returns the exit status. */
int merge_folder(const char *folder, const char *output);

#endif
