/* The floor: reads and decodes frames to interleaved RGB, and does nothing else. floor.py has
 * already worked out every offset. Usage: floor PLAN THREADS SECONDS FILE...
 *
 * It prints the samples a second, and then the bytes of the first sample. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <jpeglib.h>
#include <libavcodec/avcodec.h>
#include <libswscale/swscale.h>
#include <lz4.h>

#define SIDE 224
#define SAMPLE_BYTES ((size_t)4 * SIDE * SIDE * 3)
#define OUTPUT_SAMPLES 128 /* two batches */
#define BUFFER_BYTES (4 << 20)
#define JPEG_PADDING 5120 /* keeps libjpeg-turbo in its fast loop */

enum {
    COPY,
    LZ4,
    JPEG,
    KEY_PACKET,
    PACKET,
    DRAIN
};

typedef struct step {
    int64_t action, file, offset, size;
    int64_t to; /* in the sample; -1 for a packet that is not wanted */
    int64_t skip, take;
} step;

/* After it come the first step of each sample and their end, the steps, and the codec's set-up. */
static const struct plan {
    int64_t samples, is_av1, setup_bytes, firsts[];
} * plan;
static int *files;
static uint8_t *output;
static atomic_long taken;
static double deadline;

typedef struct worker {
    uint8_t input[BUFFER_BYTES], block[BUFFER_BYTES];
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    AVCodecContext *video;
    AVPacket *packet;
    AVFrame *frame;
    struct SwsContext *converter;
} worker;

static void require(bool holds)
{
    if (!holds)
        abort();
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static const step *step_at(int64_t i)
{
    return (const step *)(plan->firsts + plan->samples + 1) + i;
}

static void decode_block(worker *w, const step *s, uint8_t *out)
{
    int wanted = (int)(s->skip + s->take);
    require(LZ4_decompress_safe_partial((char *)w->input, (char *)(s->skip ? w->block : out),
                                        (int)s->size, wanted, wanted) == wanted);
    if (s->skip)
        memcpy(out, w->block + s->skip, (size_t)s->take);
}

static void decode_jpeg(worker *w, size_t size, uint8_t *out)
{
    JSAMPROW lines[SIDE];
    for (size_t y = 0; y < SIDE; y++)
        lines[y] = out + y * SIDE * 3;
    jpeg_mem_src(&w->jpeg, w->input, size + JPEG_PADDING);
    jpeg_read_header(&w->jpeg, TRUE);
    jpeg_start_decompress(&w->jpeg);
    for (JDIMENSION y = 0; y < SIDE;)
        y += jpeg_read_scanlines(&w->jpeg, lines + y, SIDE - y);
    jpeg_finish_decompress(&w->jpeg);
}

/* Colours are converted and the frame is resized in one pass. */
static void decode_packet(worker *w, const step *s, uint8_t *sample)
{
    const AVFrame *f = w->frame;
    if (s->action == KEY_PACKET)
        avcodec_flush_buffers(w->video);
    w->packet->data = w->input;
    w->packet->size = (int)s->size;
    w->packet->pts = s->to;
    w->video->skip_frame = s->to < 0 ? AVDISCARD_NONREF : AVDISCARD_DEFAULT;
    require(avcodec_send_packet(w->video, s->action == DRAIN ? NULL : w->packet) == 0);
    while (avcodec_receive_frame(w->video, w->frame) == 0) {
        if (f->pts < 0)
            continue;
        w->converter = sws_getCachedContext(w->converter, f->width, f->height, f->format, SIDE,
                                            SIDE, AV_PIX_FMT_RGB24, SWS_BILINEAR, NULL, NULL, NULL);
        sws_scale(w->converter, (const uint8_t *const *)f->data, f->linesize, 0, f->height,
                  (uint8_t *[4]){sample + f->pts}, (int[4]){SIDE * 3});
    }
}

static void load(worker *w, int64_t sample, uint8_t *out)
{
    for (const step *s = step_at(plan->firsts[sample]); s < step_at(plan->firsts[sample + 1]);
         s++) {
        uint8_t *into = s->action == COPY ? out + s->to : w->input;
        require(!s->size || pread(files[s->file], into, (size_t)s->size, s->offset) == s->size);
        if (s->action == LZ4)
            decode_block(w, s, out + s->to);
        else if (s->action == JPEG)
            decode_jpeg(w, (size_t)s->size, out + s->to);
        else if (s->action != COPY)
            decode_packet(w, s, out);
    }
}

static worker *make_worker(void)
{
    worker *w = calloc(1, sizeof *w);
    require(w);
    w->jpeg.err = jpeg_std_error(&w->errors);
    jpeg_create_decompress(&w->jpeg);
    const AVCodec *codec = avcodec_find_decoder_by_name(plan->is_av1 ? "libdav1d" : "h264");
    w->video = avcodec_alloc_context3(codec);
    w->video->thread_count = 1;
    w->video->extradata = (uint8_t *)step_at(plan->firsts[plan->samples]);
    w->video->extradata_size = (int)plan->setup_bytes;
    w->packet = av_packet_alloc();
    w->frame = av_frame_alloc();
    require(avcodec_open2(w->video, codec, NULL) == 0);
    return w;
}

static void *work(void *w)
{
    while (now() < deadline) {
        long turn = taken++;
        load(w, turn % plan->samples, output + (size_t)(turn % OUTPUT_SAMPLES) * SAMPLE_BYTES);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static pthread_t threads[1024];
    static worker *workers[1024];
    struct stat info;
    av_log_set_level(AV_LOG_ERROR);
    int fd = argc > 4 ? open(argv[1], O_RDONLY) : -1;
    require(fd >= 0 && fstat(fd, &info) == 0 && (files = calloc((size_t)argc, sizeof *files)));
    plan = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    for (int i = 4; i < argc; i++)
        files[i - 4] = open(argv[i], O_RDONLY);
    size_t bytes = (OUTPUT_SAMPLES + 1) * SAMPLE_BYTES;
    output = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(output, bytes, MADV_HUGEPAGE);
    memset(output, 0, bytes);
    long count = strtol(argv[2], NULL, 10);
    require(count > 0 && count <= 1024);
    for (long t = 0; t < count; t++)
        workers[t] = make_worker();

    double start = now();
    deadline = start + strtod(argv[3], NULL);
    for (long t = 0; t < count; t++)
        require(pthread_create(&threads[t], NULL, work, workers[t]) == 0);
    for (long t = 0; t < count; t++)
        pthread_join(threads[t], NULL);
    printf("%f\n", (double)taken / (now() - start));
    load(workers[0], 0, output);
    return fwrite(output, SAMPLE_BYTES, 1, stdout) != 1;
}
