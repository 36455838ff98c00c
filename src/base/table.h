/* A table whose entries are defined each in its own file, so that adding one takes a single row:
 *
 *     #define STORES(ROW) ROW(rf_s3_store) ROW(rf_web_store)
 *     RF_TABLE(rf_store_ops, stores, STORES);
 *
 * declares the entries, and makes `stores` a static array of their addresses. */
#ifndef RF_BASE_TABLE_H
#define RF_BASE_TABLE_H

#define RF_TABLE_NAME(entry) entry,
#define RF_TABLE_ADDRESS(entry) &entry,

/* The last name only ends the list of declarations. */
#define RF_TABLE(type, table, ROWS)                                                                \
    extern const type ROWS(RF_TABLE_NAME) table##_end;                                             \
    static const type *const table[] = {ROWS(RF_TABLE_ADDRESS)}

#endif
