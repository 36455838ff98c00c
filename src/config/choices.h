/* The one "did you mean": a name that is not known is answered with the nearest that is, and with
 * them all. */
#ifndef RF_CONFIG_CHOICES_H
#define RF_CONFIG_CHOICES_H

#include "base/error.h"

#define RF_LONGEST_HINT 128

/* Begin with {.given = name}. */
typedef struct rf_choices {
    const char *given;
    char nearest[RF_LONGEST_HINT]; /* empty if none is near */
    size_t distance;
    rf_error list;
} rf_choices;

void rf_choices_add(rf_choices *choices, const char *name);
/* "no NOUN 'given' (did you mean 'nearest'?); the choices are: a, b" */
void rf_choices_explain(const rf_choices *choices, rf_status status, const char *noun,
                        rf_error *err);
/* A macro, as rf_fail is. */
#define rf_choices_refuse(choices, status, noun, err)                                              \
    (rf_choices_explain(choices, status, noun, err), (status))

/* Its place, in any letter case, among words that end with NULL; else RF_ERR_ARGUMENT with a hint.
 */
rf_status rf_choose_word(const char *const *words, const char *given, const char *noun, size_t *out,
                         rf_error *err);

#endif
