/* A light stand-in for S3 on loopback: ranges and listings of a folder, after a fixed delay, with
 * no check of signatures. Usage: range_server FOLDER DELAY_MS. It prints its port. */
#include <arpa/inet.h>
#include <ctype.h>
#include <fcntl.h>
#include <fts.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINE 4096

static useconds_t delay;

static void decode(char *text)
{
    char *out = text;
    for (; *text; text++) {
        bool is_escape = *text == '%' && isxdigit(text[1]) && isxdigit(text[2]);
        *out++ = (char)(is_escape ? strtol((char[]){text[1], text[2], 0}, NULL, 16) : *text);
        text += is_escape ? 2 : 0;
    }
    *out = '\0';
}

static void send_head(int client, int status, size_t length, const char *more, bool has_body)
{
    char head[LINE];
    int size = snprintf(head, sizeof head,
                        "HTTP/1.1 %d OK\r\nContent-Length: %zu\r\nETag: \"1\"\r\nLast-Modified: "
                        "Thu, 01 Jan 2026 00:00:00 GMT\r\n%s\r\n",
                        status, length, more);
    send(client, head, (size_t)size, has_body && length ? MSG_MORE : 0);
}

static void list(FILE *xml, const char *bucket, const char *prefix, bool is_flat)
{
    FTS *walk = fts_open((char *[]){(char *)bucket, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (!entry->fts_level)
            continue;
        const char *key = entry->fts_path + strlen(bucket) + 1;
        bool matches = strncmp(key, prefix, strlen(prefix)) == 0;
        if (entry->fts_info == FTS_F && matches)
            fprintf(xml,
                    "<Contents><Key>%s</Key><Size>%ld</Size><ETag>\"1\"</"
                    "ETag><LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>",
                    key, (long)entry->fts_statp->st_size);
        if (entry->fts_info == FTS_D && matches && is_flat)
            fprintf(xml, "<CommonPrefixes><Prefix>%s/</Prefix></CommonPrefixes>", key);
        if (entry->fts_info == FTS_D &&
            (matches ? is_flat : strncmp(key, prefix, strlen(key)) != 0))
            fts_set(walk, entry, FTS_SKIP);
    }
    if (walk)
        fts_close(walk);
}

static void send_listing(int client, const char *bucket, const char *query)
{
    char prefix[LINE] = "", *text = NULL;
    const char *given = strstr(query, "prefix=");
    if (given)
        sscanf(given, "prefix=%4095[^&]", prefix);
    decode(prefix);
    size_t size = 0;
    FILE *xml = open_memstream(&text, &size);
    fputs("<ListBucketResult><IsTruncated>false</IsTruncated>", xml);
    list(xml, bucket, prefix, strstr(query, "delimiter=%2F") || strstr(query, "delimiter=/"));
    fputs("</ListBucketResult>", xml);
    fclose(xml);
    send_head(client, 200, size, "", true);
    send(client, text, size, 0);
    free(text);
}

static void send_file(int client, const char *path, const char *range, bool has_body)
{
    struct stat info;
    int fd = open(path, O_RDONLY);
    if (fd >= 0 && fstat(fd, &info) == 0 && S_ISREG(info.st_mode)) {
        char more[128] = "", *rest;
        off_t first = *range ? strtol(range, &rest, 10) : 0, end = info.st_size;
        if (first < 0)
            first = end + first > 0 ? end + first : 0;
        else if (*range && isdigit(rest[1]) && strtol(rest + 1, NULL, 10) < end)
            end = strtol(rest + 1, NULL, 10) + 1;
        if (*range)
            snprintf(more, sizeof more, "Content-Range: bytes %ld-%ld/%ld\r\n", first, end - 1,
                     info.st_size);
        send_head(client, *range ? 206 : 200, (size_t)(end - first), more, has_body);
        while (has_body && first < end && sendfile(client, fd, &first, (size_t)(end - first)) > 0) {
        }
    } else {
        send_head(client, 404, 0, "", false);
    }
    if (fd >= 0)
        close(fd);
}

static void *serve(void *stream)
{
    char line[LINE], method[8], target[LINE];
    while (fgets(line, sizeof line, stream) && sscanf(line, "%7s /%4095s", method, target) == 2) {
        char range[64] = "", *query = target, *path = strsep(&query, "?");
        while (fgets(line, sizeof line, stream) && *line != '\r')
            sscanf(line, "%*[Rr]ange: bytes=%63s", range);
        decode(path);
        usleep(delay);
        if (strstr(path, "..") || *path == '/')
            break;
        if (query && strstr(query, "list-type=2"))
            send_listing(fileno(stream), strsep(&path, "/"), query);
        else
            send_file(fileno(stream), path, range, strcmp(method, "GET") == 0);
    }
    fclose(stream);
    return NULL;
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (argc != 3 || chdir(argv[1]) || bind(server, (struct sockaddr *)&address, sizeof address) ||
        listen(server, 4096) ||
        getsockname(server, (struct sockaddr *)&address, &(socklen_t){sizeof address}))
        return 1;
    delay = (useconds_t)strtol(argv[2], NULL, 10) * 1000;
    signal(SIGPIPE, SIG_IGN);
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    for (;;) {
        pthread_t thread;
        FILE *stream = fdopen(accept(server, NULL, NULL), "r");
        if (stream && pthread_create(&thread, NULL, serve, stream) == 0)
            pthread_detach(thread);
    }
}
