/* The columns that are written, and what becomes of each in the target's layout. */
#ifndef RF_TRANSACTION_SCHEMA_H
#define RF_TRANSACTION_SCHEMA_H

#include "dataset/dataset.h"
#include "transaction/settings.h"

typedef enum rf_treatment {
    RF_AS_GIVEN,
    RF_AS_FLOATS,
    RF_AS_IMAGES,
    RF_AS_VIDEO,
    RF_MADE, /* by the target, in place of any column of its name */
    RF_DROP,
} rf_treatment;

typedef struct rf_field {
    char *given_name, *name;
    bool per_episode;
    rf_treatment treatment;
    bool is_attribute;         /* it is left out of a dataset that lacks it */
    bool is_kept_otherwise;    /* so it is too, and nothing is lost */
    bool has_image_files;      /* in a source that could have had videos */
    bool gets_its_form_back;   /* readers give it the name and the shape that it came with */
    rf_pixel_range range;      /* of images of floats */
    rf_encoding encoding;      /* of the frames that are encoded here */
    rf_column given, stored;   /* only their types and shapes */
    const rf_column *existing; /* the one that it is appended to */
} rf_field;

typedef RF_VEC(rf_field) rf_fields;

/* `names` ends with NULL; NULL takes all columns. */
rf_status rf_fields_from(const rf_dataset *source, const char *const *names, rf_fields *out,
                         rf_error *err);
/* For a target's `add_fields`: one value a row, or an episode. */
rf_status rf_fields_add_made(rf_fields *fields, const char *name, rf_dtype dtype, bool per_episode,
                             rf_error *err);
void rf_fields_free(rf_fields *fields);

/* Fails unless the source has these columns, and unless `may_have_more`, no others. */
rf_status rf_fields_check(const rf_fields *fields, const rf_dataset *source, bool may_have_more,
                          rf_error *err);

/* Whether its rows come from the sources. */
static inline bool rf_field_is_read(const rf_field *field)
{
    return field->treatment != RF_DROP && field->treatment != RF_MADE;
}

/* NULL if it has none. */
const rf_column *rf_field_column(const rf_field *field, const rf_dataset *source);

/* For a target's `fit`. */
void rf_field_store_as(rf_field *field, rf_dtype dtype, const uint64_t *shape, uint32_t ndim);
/* Chooses the treatments, and checks them against the dataset that is appended to, if any. */
rf_status rf_fields_fit(rf_fields *fields, const rf_write_settings *settings,
                        const rf_dataset *existing, rf_error *err);

/* The "name" and the "shape" that it came with, each if it is stored with another. NULL if memory
 * ran out. */
json_t *rf_field_given_form(const rf_field *field);

rf_status rf_fields_announce(const rf_fields *fields, const rf_write_settings *settings,
                             rf_dataset *const *sources, size_t count, rf_error *err);

#endif
