#include "io/http/ask.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "io/http/url.h"
#include "io/http/xml.h"
#include "os/system.h"

extern char **environ;

#define MOST_BYTES RF_MIB(1)
#define POLL_MS 20
#define SERVICE_ATTEMPTS 7
#define UNREACHED_ATTEMPTS 4
/* A program may wait for someone to touch a key. */
#define PROGRAM_NS ((uint64_t)120 * 1000000000)

static int on_socket(void *user, curl_socket_t fd, curlsocktype purpose)
{
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

/* libcurl knows only the place that they had on the system where it was built. */
rf_status rf_find_certificates(rf_store_settings *settings, rf_error *err)
{
    static const char *const usual[] = {"/etc/ssl/certs/ca-certificates.crt",
                                        "/etc/pki/tls/certs/ca-bundle.crt",
                                        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                                        "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};
    RF_TRY(rf_setting_default(settings, RF_SET_CA_BUNDLE, settings->of[RF_SET_ENV_CA_BUNDLE], err));
    const char *own = curl_version_info(CURLVERSION_NOW)->cainfo;
    for (size_t i = 0; own && access(own, R_OK) != 0 && i < RF_COUNT_OF(usual); i++)
        if (access(usual[i], R_OK) == 0)
            return rf_setting_default(settings, RF_SET_CA_BUNDLE, usual[i], err);
    return RF_OK;
}

void rf_curl_set_basics(CURL *curl, const rf_store *store, const char *url)
{
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "reelfeed/" RF_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, on_socket);
#if LIBCURL_VERSION_NUM >= 0x075500
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
#if LIBCURL_VERSION_NUM >= 0x075700
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L); /* cancelling waits for no name server */
#endif
    if (store->settings.of[RF_SET_CA_BUNDLE])
        curl_easy_setopt(curl, CURLOPT_CAINFO, store->settings.of[RF_SET_CA_BUNDLE]);
}

static size_t on_bytes(const char *data, size_t one, size_t size, void *user)
{
    rf_answer *answer = user;
    return answer->count + size <= MOST_BYTES && RF_VEC_APPEND(*answer, data, size) ? size : 0;
}

static rf_status end_answer(rf_answer *answer, rf_error *err)
{
    if (!RF_VEC_APPEND(*answer, "", 1))
        return rf_no_memory(err);
    answer->count--;
    return RF_OK;
}

static bool is_cancelled(const atomic_bool *cancelled)
{
    return cancelled && *cancelled;
}

/* Not curl_easy_perform, which could take a second to notice a cancellation. */
static CURLcode perform(CURL *curl, const atomic_bool *cancelled)
{
    CURLM *multi = curl_multi_init();
    int running = multi && curl_multi_add_handle(multi, curl) == CURLM_OK;
    while (running && !is_cancelled(cancelled) && curl_multi_perform(multi, &running) == CURLM_OK &&
           running)
        curl_multi_poll(multi, NULL, 0, POLL_MS, NULL);
    const CURLMsg *message = multi ? curl_multi_info_read(multi, &running) : NULL;
    CURLcode code = message ? message->data.result : CURLE_OUT_OF_MEMORY;
    curl_multi_remove_handle(multi, curl);
    curl_multi_cleanup(multi);
    return code;
}

static rf_text code_in(const rf_answer *answer)
{
    rf_text code = {0};
    char *found = rf_xml_find(answer->items, answer->count, "Code");
    rf_text_add(&code, "%.64s", found ? found : "");
    rf_free(found);
    return code;
}

/* Services of keys give these as 400. */
static bool is_passing(long status, const char *code)
{
    return status == 429 || status >= 500 || strncmp(code, "Throttl", 7) == 0 ||
           strcmp(code, "RequestLimitExceeded") == 0 || strcmp(code, "IDPCommunicationError") == 0;
}

/* At random, since all ranks of a job ask at once. */
static void rest(int attempt, const atomic_bool *cancelled)
{
    uint64_t naps = (uint64_t)2 << attempt;
    for (naps += rf_mix64(rf_now_ns()) % naps; naps && !is_cancelled(cancelled); naps--)
        poll(NULL, 0, POLL_MS);
}

static rf_status ask_until_answered(CURL *curl, const rf_question *q, const atomic_bool *cancelled,
                                    rf_answer *out, rf_error *err)
{
    for (int attempt = 0;; attempt++) {
        long status = 0;
        curl_off_t connected_at = 0;
        out->count = 0;
        CURLcode code = perform(curl, cancelled);
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
        curl_easy_getinfo(curl, CURLINFO_CONNECT_TIME_T, &connected_at);
        if (is_cancelled(cancelled))
            return rf_fail(err, RF_ERR_CANCELLED, "stopped");
        if (q->absence && (code || (status >= 400 && status <= 405))) {
            *q->absence = (rf_absence){.has_connected = connected_at > 0,
                                       .has_timed_out = code == CURLE_OPERATION_TIMEDOUT};
            return RF_ABSENT;
        }
        if (!code && status == 200)
            return end_answer(out, err);
        rf_text reason = code_in(out);
        bool is_out = code || is_passing(status, reason.chars);
        /* A service says this too when it could not fetch the provider's keys. */
        bool may_pass = is_out || strcmp(reason.chars, "InvalidIdentityToken") == 0;
        if (code && attempt + 1 >= UNREACHED_ATTEMPTS)
            return rf_fail(err, RF_ERR_IO, "%s", curl_easy_strerror(code));
        if (!may_pass || attempt + 1 == SERVICE_ATTEMPTS)
            return rf_fail(err, is_out ? RF_ERR_IO : RF_ERR_DENIED, "HTTP %ld %s", status,
                           reason.chars);
        rest(attempt, cancelled);
    }
}

rf_status rf_ask_service(const rf_store *store, rf_question q, const atomic_bool *cancelled,
                         rf_answer *out, rf_error *err)
{
    if (!rf_is_one_line(q.header_value))
        return rf_fail(err, RF_ERR_DENIED, "the token has a line break in it");
    CURL *curl = curl_easy_init();
    char *header = q.header_value ? rf_format("%s: %s", q.header_name, q.header_value) : NULL;
    struct curl_slist *headers = header ? curl_slist_append(NULL, header) : NULL;
    rf_status status = curl && q.url && (headers || !q.header_value) ? RF_OK : rf_no_memory(err);
    if (status == RF_OK) {
        rf_curl_set_basics(curl, store, q.url);
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, q.method);
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_bytes);
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, out);
        curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, q.absence ? 1000L : q.is_near ? 5000L : 15000L);
        if (q.form)
            curl_easy_setopt(curl, CURLOPT_POSTFIELDS, q.form);
        if (q.is_near)
            curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
        status = ask_until_answered(curl, &q, cancelled, out, err);
    }
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    rf_free(header);
    return status;
}

static int spawn(const char *command, int output, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none); /* this thread blocks them all */
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    int errnum = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!errnum)
        errnum = posix_spawn(child, "/bin/sh", &actions, &attributes,
                             (char *[]){"sh", "-c", (char *)command, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return errnum;
}

static rf_status listen_to(pid_t child, int fd, const atomic_bool *cancelled, rf_answer *out,
                           rf_error *err)
{
    uint64_t deadline = rf_now_ns() + PROGRAM_NS;
    for (int result = 0; !is_cancelled(cancelled) && rf_now_ns() < deadline;) {
        char bytes[4096];
        /* If the program ignores SIGCHLD there is no status, and the output must tell. */
        bool has_ended = waitpid(child, &result, WNOHANG) != 0;
        ssize_t got;
        while ((got = read(fd, bytes, sizeof bytes)) > 0 && on_bytes(bytes, 1, (size_t)got, out)) {
        }
        if (has_ended)
            return result ? rf_fail(err, RF_ERR_DENIED, "it has failed, with status %d",
                                    WIFEXITED(result) ? WEXITSTATUS(result) : -WTERMSIG(result))
                          : end_answer(out, err);
        poll(NULL, 0, POLL_MS / 4);
    }
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return is_cancelled(cancelled) ? rf_fail(err, RF_ERR_CANCELLED, "stopped")
                                   : rf_fail(err, RF_ERR_DENIED, "it takes too long");
}

rf_status rf_ask_program(const char *command, const atomic_bool *cancelled, rf_answer *out,
                         rf_error *err)
{
    int ends[2];
    if (rf_os_pipe(ends) != 0)
        return rf_fail_errno(err, errno, "pipe");
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    pid_t child = 0;
    int errnum = spawn(command, ends[1], &child);
    close(ends[1]);
    rf_status status = errnum ? rf_fail_errno(err, errnum, "/bin/sh")
                              : listen_to(child, ends[0], cancelled, out, err);
    close(ends[0]);
    return status;
}
