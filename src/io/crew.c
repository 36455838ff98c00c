#include "io/crew.h"

void rf_crew_init(rf_crew *crew, rf_crew_fn *serve, void *user)
{
    *crew = (rf_crew){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .serve = serve,
                      .user = user};
}

static void *work(void *arg)
{
    rf_crew *crew = arg;
    rf_link *batch[RF_CREW_BATCH];
    pthread_mutex_lock(&crew->lock);
    for (size_t member = crew->numbered++; !crew->stopping;) {
        size_t count = 0;
        while (count < RF_CREW_BATCH && crew->queue.first)
            batch[count++] = rf_list_shift(&crew->queue);
        if (!count) {
            pthread_cond_wait(&crew->changed, &crew->lock);
            continue;
        }
        pthread_mutex_unlock(&crew->lock);
        crew->serve(crew->user, member, batch, count);
        pthread_mutex_lock(&crew->lock);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

rf_status rf_crew_add(rf_crew *crew, rf_link *link, rf_error *err)
{
    rf_status status = RF_OK;
    pthread_mutex_lock(&crew->lock);
    for (bool is_first = !crew->started; is_first && crew->started < RF_CREW_THREADS;) {
        status = rf_thread_start(&crew->threads[crew->started], "reelfeed-disk", work, crew, err);
        if (status != RF_OK)
            break;
        crew->started++;
    }
    if (crew->started) {
        status = RF_OK;
        rf_list_append(&crew->queue, link);
        pthread_cond_signal(&crew->changed);
    }
    pthread_mutex_unlock(&crew->lock);
    return status;
}

void rf_crew_destroy(rf_crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->stopping = true;
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->started; i++)
        pthread_join(crew->threads[i], NULL);
    pthread_cond_destroy(&crew->changed);
    pthread_mutex_destroy(&crew->lock);
}
