/* Reads switches, choices, numbers, sizes and durations. */
#include "settings/value.h"

#include "base/clock.h"
#include "settings/spelling.h"

#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#define ON "on|yes|true|1|y|enable|enabled"
#define OFF "off|no|false|0|n|disable|disabled|none|never"
#define DIGITS "0123456789"

/* Leaves room to add a duration to the clock. */
#define LARGEST (INT64_C(1) << 62)

typedef struct {
    const char *usual, *spellings;
    int64_t worth;
} unit;

/* Each table runs from its largest unit down to one that is worth 1. */
static const unit no_units[] = {{"", "|", 1}};
static const unit byte_units[] = {{"T", "t|tb|tib", INT64_C(1) << 40},
                                  {"G", "g|gb|gib", INT64_C(1) << 30},
                                  {"M", "m|mb|mib", INT64_C(1) << 20},
                                  {"K", "k|kb|kib", INT64_C(1) << 10},
                                  {"", "|b|byte|bytes", 1}};
static const unit time_units[] = {
    {"h", "h|hr|hrs|hour|hours", 3600 * SECOND},
    {"min", "m|min|mins|minute|minutes", 60 * SECOND},
    {"s", "s|sec|secs|second|seconds", SECOND},
    {"ms", "ms|msec|millisecond|milliseconds", MILLISECOND},
    {"us", "us|usec|microsecond|microseconds|\xc2\xb5s|\xce\xbcs", MICROSECOND},
    {"ns", "ns|nsec|nanosecond|nanoseconds", 1}};

/* Reads a decimal number that is not negative, and returns what follows it, or NULL. */
static const char *read_number(const char *given, long double *number)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return NULL;
    char *end = NULL;
    *number = strtold_l(given, &end, plain);
    freelocale(plain);
    const bool decimal = (size_t)(end - given) <= strspn(given, DIGITS ".eE+-");
    return end != given && *given != '-' && decimal ? end : NULL;
}

static void write_amount(int64_t amount, const unit *units, text *note)
{
    while (units->worth > 1 && (amount == 0 || amount % units->worth != 0))
        units++;
    text_add(note, "%" PRId64 "%s", amount / units->worth, units->usual);
}

static bool read_amount(const char *given, const unit *units, int64_t *amount)
{
    long double number = 0;
    const char *end = read_number(given, &number);
    if (!end)
        return false;
    while (spelling_find(span_trim(span_of(end)), units->spellings) < 0)
        if ((units++)->worth == 1)
            return false;
    /* The smallest unit has no fractions, and in many countries "1.000" is a thousand. */
    if (units->worth == 1 && given + strspn(given, "+" DIGITS) != end)
        return false;
    const long double exact = number * (long double)units->worth;
    if (exact > (long double)LARGEST || (exact > 0 && exact < 1))
        return false;
    *amount = (int64_t)(exact + 0.5L);
    return true;
}

static bool parse_amount(const char *given, const unit *units, const char *expected,
                         int64_t *amount, text *note)
{
    if (!read_amount(given, units, amount)) {
        text_add(note, "%s, up to ", expected);
        write_amount(LARGEST / units->worth * units->worth, units, note);
        return false;
    }
    write_amount(*amount, units, note);
    return true;
}

/* A bare number is refused: as a timeout it would be meant in seconds, as a spin hardly. */
static bool parse_duration(const char *given, int64_t *nanoseconds, text *note)
{
    if (spelling_find(span_of(given), OFF) >= 0 ||
        (read_amount(given, time_units, nanoseconds) && *nanoseconds == 0)) {
        text_add(note, "off");
        return true;
    }
    return parse_amount(given, time_units,
                        "off, or a duration with its unit, such as 30s, 1.5min, 500ms or 20us",
                        nanoseconds, note);
}

static bool parse_choice(const char *given, const char *choices, int64_t *position, text *note)
{
    const span word = span_of(given);
    *position = spelling_find(word, choices);
    if (*position < 0 && spelling_find(word, ON) >= 0)
        *position = spelling_find(span_of("on"), choices);
    if (*position < 0 && spelling_find(word, OFF) >= 0)
        *position = spelling_find(span_of("off"), choices);

    span rest = span_of(choices), choice;
    for (int i = 0; span_next(&rest, "|", &choice); i++) {
        if (*position < 0 && i > 0)
            text_add(note, "%s", rest.start == rest.end ? " or " : ", ");
        if (*position < 0 || *position == i)
            text_add(note, "%.*s", SPAN(choice));
    }
    return *position >= 0;
}

static bool parse_real(const char *given, double *real, text *note)
{
    long double number = 0;
    const char *end = read_number(given, &number);
    if (!end || *end || number > DBL_MAX) {
        text_add(note, "a number of 0 or more, such as 2.5 or 1e-6");
        return false;
    }
    *real = (double)number;
    return true;
}

static bool parse_by_type(const ferry_setting *declaration, const char *given, ferry_value *value,
                          text *note)
{
    switch (declaration->type) {
    case FERRY_SETTING_TEXT:
        return true;
    case FERRY_SETTING_SWITCH:
        return parse_choice(given, "off|on", &value->number, note);
    case FERRY_SETTING_CHOICE:
        return parse_choice(given, declaration->choices, &value->number, note);
    case FERRY_SETTING_INTEGER:
        return parse_amount(given, no_units, "a whole number from 0", &value->number, note);
    case FERRY_SETTING_BYTES:
        return parse_amount(given, byte_units, "a size such as 4096, 64K or 1.5 MiB",
                            &value->number, note);
    case FERRY_SETTING_DURATION:
        return parse_duration(given, &value->number, note);
    case FERRY_SETTING_REAL:
        return parse_real(given, &value->real, note);
    }
    text_add(note, "a type that Ferry knows");
    return false;
}

bool value_parse(const ferry_setting *declaration, const char *given, ferry_value *value,
                 char note[VALUE_TEXT_BYTES])
{
    text written = text_in(note, VALUE_TEXT_BYTES);
    ferry_value parsed = {0};
    if (!parse_by_type(declaration, given, &parsed, &written))
        return false;
    parsed.text = written.length > 0 ? note : given;
    if (declaration->type != FERRY_SETTING_REAL)
        parsed.real = (double)parsed.number;
    *value = parsed;
    return true;
}
