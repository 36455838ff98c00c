/* The line-up of any clips, for the block shuffle: see order/block.h. */
#ifndef RF_CLIPS_BLOCKS_H
#define RF_CLIPS_BLOCKS_H

#include "clips/clips.h"
#include "order/block.h"

typedef struct rf_clips_lineup {
    rf_lineup own;                   /* but for a mix */
    uint64_t *members;               /* their ids, if the clips are listed in another order */
    struct rf_clips_lineup *sources; /* of a mix */
    size_t source_count;
    uint64_t digest; /* of where its stretches are cut */
} rf_clips_lineup;

/* Free it also if this fails. */
rf_status rf_clips_lineup_init(rf_clips_lineup *lineup, const rf_clips *clips, uint64_t seed,
                               rf_error *err);
void rf_clips_lineup_free(rf_clips_lineup *lineup);
/* The id at a place, which names its clip in every epoch. */
uint64_t rf_clips_lineup_id(const rf_clips_lineup *lineup, const rf_clips *clips, rf_draw draw,
                            uint64_t place);

#endif
