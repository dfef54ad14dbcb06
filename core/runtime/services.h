/* What the core does for plugins. */
#ifndef RUNTIME_SERVICES_H
#define RUNTIME_SERVICES_H

#include <ferry/plugin.h>

extern const ferry_services core_services;

#endif
