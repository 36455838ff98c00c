/* Reads of files on 3FS, through USRBIO. */
#ifndef RF_IO_CLUSTER_H
#define RF_IO_CLUSTER_H

#include "io/backend.h"
#include "io/crew.h"
#include "io/open_files.h"

typedef struct rf_cluster {
    rf_crew crew;
    rf_open_files *files;
    rf_channel *channels[RF_CREW_THREADS];
    rf_mount mounts[RF_CREW_THREADS]; /* of those */
} rf_cluster;

void rf_cluster_init(rf_cluster *cluster, rf_open_files *files);
void rf_cluster_destroy(rf_cluster *cluster);

/* Takes over the use of the file. */
void rf_cluster_submit(rf_cluster *cluster, rf_request *request, rf_open_file *file);

#endif
