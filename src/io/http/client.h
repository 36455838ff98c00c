/* Reads remote sources: one thread keeps many requests in flight on kept-alive connections. */
#ifndef RF_IO_HTTP_CLIENT_H
#define RF_IO_HTTP_CLIENT_H

#include "io/backend.h"

typedef struct rf_client rf_client;

/* It counts its further attempts in `io`. */
rf_status rf_client_create(rf_io *io, rf_client **out, rf_error *err);

/* Only once nothing is in flight. */
void rf_client_destroy(rf_client *client);
void rf_client_submit(rf_client *client, rf_request *request);

/* The most requests to have in flight to this store. */
uint32_t rf_client_connections(const rf_store *store);

#endif
