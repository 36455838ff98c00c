#include "io/threads.h"
#include "os/thread.h"

void rf_io_threads_init(rf_io_threads *io_threads, rf_io_batch_fn *serve, void *user)
{
    *io_threads = (rf_io_threads){.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER,
                                  .serve = serve,
                                  .user = user};
}

static void *work(void *arg)
{
    rf_io_threads *io_threads = arg;
    rf_link *batch[RF_IO_THREAD_BATCH];
    pthread_mutex_lock(&io_threads->lock);
    for (size_t thread = io_threads->numbered++; !io_threads->stopping;) {
        size_t count = 0;
        while (count < RF_IO_THREAD_BATCH && io_threads->queue.first)
            batch[count++] = rf_list_shift(&io_threads->queue);
        if (!count) {
            pthread_cond_wait(&io_threads->changed, &io_threads->lock);
            continue;
        }
        pthread_mutex_unlock(&io_threads->lock);
        io_threads->serve(io_threads->user, thread, batch, count);
        pthread_mutex_lock(&io_threads->lock);
    }
    pthread_mutex_unlock(&io_threads->lock);
    return NULL;
}

rf_status rf_io_threads_add(rf_io_threads *io_threads, rf_link *link, rf_error *err)
{
    rf_status status = RF_OK;
    pthread_mutex_lock(&io_threads->lock);
    for (bool is_first = !io_threads->started; is_first && io_threads->started < RF_IO_THREADS;) {
        status = rf_thread_start(&io_threads->threads[io_threads->started], "reelfeed-disk", work,
                                 io_threads, err);
        if (status != RF_OK)
            break;
        io_threads->started++;
    }
    if (io_threads->started) {
        status = RF_OK;
        rf_list_append(&io_threads->queue, link);
        pthread_cond_signal(&io_threads->changed);
    }
    pthread_mutex_unlock(&io_threads->lock);
    return status;
}

void rf_io_threads_destroy(rf_io_threads *io_threads)
{
    pthread_mutex_lock(&io_threads->lock);
    io_threads->stopping = true;
    pthread_cond_broadcast(&io_threads->changed);
    pthread_mutex_unlock(&io_threads->lock);
    for (size_t i = 0; i < io_threads->started; i++)
        pthread_join(io_threads->threads[i], NULL);
    pthread_cond_destroy(&io_threads->changed);
    pthread_mutex_destroy(&io_threads->lock);
}
