/* The core's own settings. */
#ifndef SETTINGS_TABLE_H
#define SETTINGS_TABLE_H

#include "settings/settings.h"

extern const ferry_setting table_declarations[SETTING_COUNT];

/* Rewrites the lists of plugins and the folders in their usual form. */
ferry_status table_tidy(settings *all, ferry_value values[SETTING_COUNT]);

#endif
