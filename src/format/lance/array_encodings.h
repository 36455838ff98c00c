/* The kinds of ArrayEncoding in format 2.0, by their fields' numbers. */
#ifndef RF_FORMAT_LANCE_ARRAY_ENCODINGS_H
#define RF_FORMAT_LANCE_ARRAY_ENCODINGS_H

enum {
    FLAT = 1,
    NULLABLE = 2,
    FIXED_LIST = 3,
    LIST = 4,
    BINARY = 6,
    DICTIONARY = 7,
    PACKED_STRUCT = 9,
};

#endif
