/* The operations that the program has created. */
#ifndef REDUCE_USER_OPS_H
#define REDUCE_USER_OPS_H

#include <ferry/ferry.h>

enum { USER_OPS_MAX = 1 << 16 }; /* alive at once */

typedef struct {
    ferry_op_function function;
    void *context;
} user_op;

/* Its function is NULL unless `op` was created and has not been freed. */
user_op user_op_find(ferry_op op);

#endif
