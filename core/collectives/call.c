/* The collectives' names. */
#include "collectives/call.h"

const char *ferry_collective_name(ferry_collective collective)
{
#define NAME(constant, name, slot) [constant] = (name),
    static const char *const names[COLLECTIVES] = {EACH_COLLECTIVE(NAME)};
#undef NAME
    return (unsigned)collective < COLLECTIVES ? names[collective] : NULL;
}
