/* How each camera's frames are encoded: as asked, or else as those that the dataset has. */
#ifndef RF_TRANSACTION_ENCODING_H
#define RF_TRANSACTION_ENCODING_H

#include "format/video/packets.h"
#include "transaction/target.h"

/* Sets each field's encoding. `existing` and the `first` episode may be NULL. */
rf_status rf_fields_choose_encodings(rf_fields *fields, const rf_write_settings *settings,
                                     const rf_dataset *existing, const rf_episode_ref *first,
                                     rf_error *err);

/* Whether this source's frames go into the target as they are. */
bool rf_field_is_copied(const rf_field *field, const rf_write_settings *settings,
                        const rf_dataset *source);

/* Whether that is decided for each episode, by the next. */
bool rf_field_may_be_cut(const rf_field *field, const rf_write_settings *settings);
/* RF_DECLINED if the episode's frames must be encoded. */
rf_status rf_field_find_packets(const rf_field *field, const rf_write_settings *settings,
                                const rf_episode_ref *from, rf_packet_run **out, rf_error *err);

/* Of the video that is made of one of the source's episodes. */
rf_status rf_field_video_rate(const rf_field *field, const rf_dataset *source, uint64_t episode,
                              double *out, rf_error *err);

#endif
