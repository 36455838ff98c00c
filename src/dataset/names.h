/* The names under which reelfeed's writers store what a dataset has beside its rows.
 * docs/writing.md describes what they hold. */
#ifndef RF_DATASET_NAMES_H
#define RF_DATASET_NAMES_H

#include <stdbool.h>
#include <string.h>

/* Of a root attribute in HDF5, or a member of ep_len.npz, with a row for each episode. */
#define RF_EPISODE_DATA_PREFIX "episode_data.v1/"

/* NULL if it lacks the prefix. */
static inline const char *rf_episode_data_name(const char *stored)
{
    size_t length = strlen(RF_EPISODE_DATA_PREFIX);
    return strncmp(stored, RF_EPISODE_DATA_PREFIX, length) == 0 ? stored + length : NULL;
}

/* JSON with what a dataset has beside its rows: a root attribute in HDF5, a member of ep_len.npz in
 * folders, and an entry of the schema's metadata in Lance. */
#define RF_METADATA_NAME "reelfeed_metadata.v1"

/* In that: the names and shapes that columns came with, by their stored names. */
static inline const char *rf_forms_key(bool per_episode)
{
    return per_episode ? "episode_forms" : "forms";
}

/* In that too: the id of a log whose episodes have been appended, or overwritten. */
#define RF_ENDED_LOG_KEY "ended_log"

#endif
