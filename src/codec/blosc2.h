/* A Blosc2 frame that holds one chunk, as HDF5's filter writes it. Debian 12 and its kin have no
 * library for that, so the framing is read here, and the streams inside go to c-blosc's codecs. */
#ifndef RF_CODEC_BLOSC2_H
#define RF_CODEC_BLOSC2_H

#include "codec/compress.h"

/* `*size` is the capacity of `out`, and then what was written. */
rf_status rf_blosc2_decode(rf_bytes frame, uint8_t *out, size_t *size, rf_error *err);

#endif
