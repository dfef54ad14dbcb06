/* The operations that the program has created. */
#ifndef REDUCE_USER_OPS_H
#define REDUCE_USER_OPS_H

#include <ferry/plugin.h>

enum { USER_OPS_MAX = 1 << 16 }; /* alive at once */

/* NULL unless `op` was created and has not been freed. */
const char *user_op_name(ferry_op op);
/* If the call's operation is such a one, sets its function, function_context and op_name. */
bool user_op_resolve(ferry_call *call);

#endif
