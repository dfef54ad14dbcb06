/* Where settings come from. */
#ifndef SETTINGS_SOURCES_H
#define SETTINGS_SOURCES_H

#include "settings/settings.h"

/* The folder that libferry was loaded from, or NULL if that cannot be told. */
const char *sources_library_folder(void);

/* Each adds its assignments. They are listed from the weakest to the strongest. */
ferry_status sources_read_installed(settings *all);
ferry_status sources_read_user(settings *all);
ferry_status sources_read_named(settings *all);
ferry_status sources_read_environment(settings *all);

#endif
