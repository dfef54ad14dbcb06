/* A program that uses a little of everything, and checks each result. */
#ifndef LIMITS_TOUR_H
#define LIMITS_TOUR_H

#include <ferry/ferry.h>

enum { TOUR_RANKS = 3 };

/* Returns the first error, and then leaves all that it has made to ferry_finalize(). A wrong result
 * ends the process. Nobody gets through unless all have got to the last call. */
ferry_status tour(ferry_comm *world);

#endif
