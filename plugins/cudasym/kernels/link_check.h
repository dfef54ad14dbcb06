/* The argument of link_check.cu, which has one thread for each rank. */
#ifndef CUDASYM_LINK_CHECK_H
#define CUDASYM_LINK_CHECK_H

#include "protocol.h"

typedef struct {
    uint64_t words[RANKS_MAX];
} link_check_arguments;

#endif
