/* This library's version as text, such as "1.1.0". */
#ifndef BASE_VERSION_H
#define BASE_VERSION_H

#include <ferry/ferry.h>

#define QUOTE_NUMBER(number) #number
#define QUOTE_VERSION(major, minor, patch) \
    QUOTE_NUMBER(major) "." QUOTE_NUMBER(minor) "." QUOTE_NUMBER(patch)
#define FERRY_VERSION_TEXT \
    QUOTE_VERSION(FERRY_VERSION_MAJOR, FERRY_VERSION_MINOR, FERRY_VERSION_PATCH)

#endif
