#include "config/choices.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/checked.h"

static int folded(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c == '-' ? '_' : c;
}

/* Letters added, dropped, changed or swapped with their neighbours. */
static size_t count_edits(const char *a, const char *b)
{
    size_t rows[3][RF_LONGEST_HINT], length = strlen(b), i = 0;
    for (size_t j = 0; j <= length; j++)
        rows[0][j] = j;
    for (; a[i]; i++) {
        size_t *now = rows[(i + 1) % 3], *last = rows[i % 3], *before = rows[(i + 2) % 3];
        now[0] = i + 1;
        for (size_t j = 0; j < length; j++) {
            now[j + 1] =
                rf_min(rf_min(now[j], last[j + 1]) + 1, last[j] + (folded(a[i]) != folded(b[j])));
            if (i && j && folded(a[i]) == folded(b[j - 1]) && folded(a[i - 1]) == folded(b[j]))
                now[j + 1] = rf_min(now[j + 1], before[j - 1] + 1);
        }
    }
    return rows[i % 3][length];
}

void rf_choices_add(rf_choices *choices, const char *name)
{
    rf_error_append(&choices->list, "%s%s", *choices->list.message ? ", " : "", name);
    size_t length = rf_max(strlen(name), strlen(choices->given));
    if (length >= RF_LONGEST_HINT)
        return;
    size_t distance = count_edits(choices->given, name);
    if (3 * distance <= length + 1 && (!*choices->nearest || distance < choices->distance)) {
        snprintf(choices->nearest, sizeof choices->nearest, "%s", name);
        choices->distance = distance;
    }
}

void rf_choices_explain(const rf_choices *choices, rf_status status, const char *noun,
                        rf_error *err)
{
    rf_error_set(err, status, "no %s '%s'", noun, choices->given);
    if (*choices->nearest)
        rf_error_append(err, " (did you mean '%s'?)", choices->nearest);
    if (*choices->list.message)
        rf_error_append(err, "; the choices are: %s", choices->list.message);
    else
        rf_error_append(err, "; there are none");
}

rf_status rf_choose_word(const char *const *words, const char *given, const char *noun, size_t *out,
                         rf_error *err)
{
    for (*out = 0; words[*out]; ++*out)
        if (strcasecmp(words[*out], given) == 0)
            return RF_OK;
    rf_choices choices = {.given = given};
    for (; *words; words++)
        rf_choices_add(&choices, *words);
    return rf_choices_refuse(&choices, RF_ERR_ARGUMENT, noun, err);
}
