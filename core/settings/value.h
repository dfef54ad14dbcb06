/* Reads a value of each type of setting. */
#ifndef SETTINGS_VALUE_H
#define SETTINGS_VALUE_H

#include "base/text.h"

enum { VALUE_TEXT_BYTES = 256 };

/* On success, value->text is `given`, or its usual spelling in `note`. On failure, `value` is
 * untouched and `note` says what to give instead. */
bool value_parse(const ferry_setting *declaration, const char *given, ferry_value *value,
                 char note[VALUE_TEXT_BYTES]);

#endif
