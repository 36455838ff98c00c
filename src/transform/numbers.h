/* Runs a recipe that takes each number alone. */
#ifndef RF_TRANSFORM_NUMBERS_H
#define RF_TRANSFORM_NUMBERS_H

#include "transform/recipe.h"

/* Rows of numbers, each of so many lines along their last axis. */
typedef struct rf_number_form {
    rf_dtype dtype;
    uint64_t lines, width;
} rf_number_form;

rf_status rf_numbers_fit(const rf_recipe *recipe, rf_number_form in, rf_number_form *out,
                         rf_error *err);

/* On so many rows, end to end. Padding is zeros, whatever steps follow it. */
void rf_numbers_apply(const rf_recipe *recipe, rf_number_form form, const void *in, size_t rows,
                      void *out);

#endif
