/* Answers a name that is not known with the nearest that is, and with them all. */
#ifndef RF_BASE_CHOICES_H
#define RF_BASE_CHOICES_H

#include "base/error.h"

#define RF_LONGEST_HINT 128

/* Begin with {given}. */
typedef struct rf_choices {
    const char *given;
    char nearest[RF_LONGEST_HINT];
    size_t distance;
    rf_error list;
} rf_choices;

void rf_choices_add(rf_choices *choices, const char *name);
/* The words are set apart by spaces, commas or exclamation marks. */
void rf_choices_add_words(rf_choices *choices, const char *words);

/* "no NOUN 'given' (did you mean 'nearest'?); the choices are: a, b" */
void rf_choices_explain(const rf_choices *choices, rf_status status, const char *noun,
                        rf_error *err);

/* A macro, as rf_fail is. */
#define rf_choices_refuse(choices, status, noun, err)                                              \
    (rf_choices_explain(choices, status, noun, err), (status))

#endif
