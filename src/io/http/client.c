/* A call is in one list at a time: `submitted` until the thread takes it, `ready` until there is a
 * connection for it, `active` while it has an attempt, and `resting` before it is tried again. */
#include "io/http/client.h"

#include <sys/resource.h>

#include "base/hash.h"
#include "io/http/attempt.h"
#include "os/poller.h"
#include "os/thread.h"

#define MS ((uint64_t)1000000)
/* How often rests, stragglers, stalls and cancellations are looked for. */
#define TICK_NS (10 * MS)
#define FIRST_REST_NS (25 * MS)
#define FIRST_THROTTLED_REST_NS (100 * MS)
#define LONGEST_REST_NS (10000 * MS)
#define LONGEST_ASKED_SECONDS 600
#define TOLD_OUTAGE_NS (3000 * MS)
/* For a connection to a host that has never answered. */
#define FIRST_CONNECTION_NS (4000 * MS)
#define LEAST_PATIENCE_NS (100 * MS)
#define FIRST_PATIENCE_NS (1000 * MS)

struct rf_client {
    rf_io *io;
    CURLM *multi;
    rf_poller *poller;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock;
    rf_list submitted;
    bool closing;

    /* The thread's own. */
    rf_list ready, active, resting, spare_attempts;
    uint32_t attempts, seconds; /* in flight: all, and second ones */
    uint32_t most_attempts;
    const rf_store *sized_for; /* only compared */
    uint64_t curl_due, random;
    double usual_ns, spread_ns, usual_bytes; /* running means over the attempts that succeed */
};

static rf_call *call_at(const rf_link *link)
{
    return RF_OUTER(link, rf_call, link);
}

static rf_store *store_of(const rf_call *call)
{
    return call->request->read.source->store;
}

uint32_t rf_client_connections(const rf_store *store)
{
    /* The program needs descriptors too, and may have several loaders. */
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    return (uint32_t)rf_min(store->settings.connections, rf_max(limit.rlim_cur / 4, 1));
}

static void drop_attempt(rf_client *c, rf_call *call, size_t which)
{
    rf_attempt *a = call->attempts[which];
    if (!a)
        return;
    c->seconds -= call->attempts[1] != NULL;
    c->attempts--;
    call->attempts[0] = call->attempts[!which];
    call->attempts[1] = NULL;
    if (a->curl)
        curl_multi_remove_handle(c->multi, a->curl);
    rf_attempt_clear(a);
    rf_list_append(&c->spare_attempts, &a->link);
}

static void leave(rf_client *c, rf_list *list, rf_call *call)
{
    drop_attempt(c, call, 1);
    drop_attempt(c, call, 0);
    rf_list_remove(list, &call->link);
}

/* For a call that is in no list. */
static void end_call(rf_client *c, rf_call *call, rf_error *failure)
{
    rf_request *request = call->request;
    if (call->is_in_outage) {
        c->io->outage_until = 0;
        c->io->outage_ended = rf_now_ns();
    }
    if (failure)
        rf_error_name_file(failure, request->read.source->path);
    atomic_compare_exchange_strong(&((rf_source *)request->read.source)->resolver,
                                   &(const void *){call}, NULL);
    rf_free(call->hop);
    rf_free(call);
    rf_request_end(request, failure);
}

static rf_status add_attempt(rf_client *c, rf_call *call, rf_error *err)
{
    rf_attempt *a = RF_OUTER(rf_list_shift(&c->spare_attempts), rf_attempt, link);
    a = a ? a : rf_calloc(1, sizeof *a);
    if (!a)
        return rf_no_memory(err);
    size_t which = call->attempts[0] != NULL;
    call->attempts[which] = a;
    c->attempts++;
    c->seconds += (uint32_t)which;
    rf_status status = rf_attempt_prepare(a, call, err);
    if (status == RF_OK && curl_multi_add_handle(c->multi, a->curl) != CURLM_OK)
        status = rf_no_memory(err);
    if (status != RF_OK)
        drop_attempt(c, call, which);
    return status;
}

static void rest(rf_client *c, rf_call *call, uint64_t until)
{
    call->due = until;
    rf_list_append(&c->resting, &call->link);
}

/* Whoever waits tells it, unless it has ended by then. */
static void note_outage(rf_client *c, rf_call *call, const rf_error *failure)
{
    uint64_t now = rf_now_ns(), failing = now - call->failing_since;
    if (failing < TOLD_OUTAGE_NS)
        return;
    call->is_in_outage = true;
    uint64_t ended = c->io->outage_ended;
    if (ended && call->failing_since > ended &&
        atomic_compare_exchange_strong(&c->io->outage_ended, &ended, 0))
        c->io->next_telling = 0; /* this is a new one */
    rf_remote_lock();
    rf_error_set(&c->io->outage, RF_ERR_IO,
                 "%s: waiting for the server, which has failed for %.0f s (of at most %.0f): %s",
                 call->request->read.source->path, (double)failing * 1e-9,
                 (double)store_of(call)->settings.outage_ns * 1e-9, failure->message);
    rf_remote_unlock();
    c->io->outage_until = call->due + store_of(call)->settings.timeout_ns;
}

/* For a call that is in no list. */
static void try_later(rf_client *c, rf_call *call, bool is_throttled, uint64_t asked_seconds,
                      rf_error *err)
{
    const rf_store *store = store_of(call);
    if (!call->failures++)
        call->failing_since = call->heard ? call->heard : rf_now_ns();
    uint64_t failing = rf_now_ns() - call->failing_since;
    bool is_patient = store->is_open && store->settings.outage_ns;
    if (is_patient ? failing >= store->settings.outage_ns
                   : call->failures >= store->settings.attempts) {
        rf_error_append(err, "; given up after %u attempts", call->failures);
        if (is_patient)
            rf_error_append(err, " in %.0f s (the storage option max_outage)",
                            (double)failing * 1e-9);
        end_call(c, call, err);
        return;
    }
    uint64_t longest = rf_min((is_throttled ? FIRST_THROTTLED_REST_NS : FIRST_REST_NS)
                                  << rf_min(call->failures - 1, 16),
                              LONGEST_REST_NS);
    uint64_t allowed = rf_now_ns() + rf_min(asked_seconds, LONGEST_ASKED_SECONDS) * 1000 * MS;
    if (asked_seconds && store->ops->resolver)
        rf_raise(&store_of(call)->quiet_until, allowed);
    rf_count(&c->io->requests, 1);
    rf_count(&c->io->retries, 1);
    rest(c, call, allowed + longest / 2 + rf_mix64(c->random += RF_GOLDEN_RATIO) % (longest / 2));
    if (is_patient)
        note_outage(c, call, err);
}

/* One call asks a resolver where a file is, and the others wait. */
static bool must_wait(const rf_call *call)
{
    rf_source *source = (rf_source *)call->request->read.source;
    if (!source->store->ops->resolver || call->request->read.document)
        return false;
    rf_remote_lock();
    if (!source->location && !source->resolver)
        source->resolver = call;
    bool waits =
        !source->location && (source->resolver != call || rf_now_ns() < source->store->quiet_until);
    rf_remote_unlock();
    return waits;
}

static uint64_t patience_for(const rf_client *c, const rf_call *call)
{
    double size = (double)call->request->read.size / (c->usual_bytes + 1);
    double wait = (2 * c->usual_ns + 4 * c->spread_ns) * (size > 1 ? size : 1);
    return c->usual_ns > 0 ? rf_max((uint64_t)(wait < 1e12 ? wait : 1e12), LEAST_PATIENCE_NS)
                           : FIRST_PATIENCE_NS;
}

static void start_ready(rf_client *c)
{
    for (rf_call *call;
         (call = call_at(c->ready.first)) && c->attempts - c->seconds < c->most_attempts;) {
        rf_list_remove(&c->ready, &call->link);
        rf_store *store = store_of(call);
        rf_error err;
        if (must_wait(call)) {
            rest(c, call, store->quiet_until);
        } else if (add_attempt(c, call, &err) == RF_OK) {
            call->heard = rf_now_ns();
            call->patience = 1;
            rf_list_append(&c->active, &call->link);
        } else if (err.status == RF_ERR_IO && store->is_open) { /* a service of keys is out */
            try_later(c, call, false, 0, &err);
        } else {
            err.status = err.status == RF_ERR_IO ? RF_ERR_DENIED : err.status;
            end_call(c, call, &err);
        }
    }
}

static void note_success(rf_client *c, const rf_attempt *a)
{
    double took = (double)(rf_now_ns() - a->began), weight = c->usual_ns > 0 ? 1.0 / 32 : 1;
    double off = took > c->usual_ns ? took - c->usual_ns : c->usual_ns - took;
    c->spread_ns += (off - c->spread_ns) * weight;
    c->usual_ns += (took - c->usual_ns) * weight;
    c->usual_bytes += ((double)a->received - c->usual_bytes) * weight;
}

static void end_attempt(rf_client *c, rf_attempt *a, CURLcode code)
{
    rf_call *call = a->call;
    rf_error err;
    rf_outcome outcome = rf_attempt_classify(a, code, &err);
    uint64_t asked_seconds = a->reply.wait_seconds;
    if (outcome == RF_OUTCOME_TRANSIENT && call->attempts[1]) {
        drop_attempt(c, call, a == call->attempts[1]);
        return;
    }
    if (outcome == RF_OUTCOME_DONE)
        note_success(c, a);
    if (outcome == RF_OUTCOME_DONE && call->failures)
        c->io->outage_until = 0;
    leave(c, &c->active, call);
    if (outcome == RF_OUTCOME_AGAIN) {
        rf_count(&c->io->requests, 1);
        rf_list_prepend(&c->ready, &call->link);
    } else if (outcome == RF_OUTCOME_DONE || outcome == RF_OUTCOME_FINAL) {
        end_call(c, call, outcome == RF_OUTCOME_DONE ? NULL : &err);
    } else {
        try_later(c, call, outcome == RF_OUTCOME_THROTTLED, asked_seconds, &err);
    }
}

static bool is_connected(const rf_attempt *a)
{
    curl_off_t microseconds = 0;
    return a && !curl_easy_getinfo(a->curl, CURLINFO_CONNECT_TIME_T, &microseconds) && microseconds;
}

static void watch(rf_client *c, rf_call *call, uint64_t now)
{
    rf_error err;
    if (!store_of(call)->has_answered && !store_of(call)->is_open &&
        !store_of(call)->settings.of[RF_SET_TIMEOUT] &&
        rf_sub(now, call->heard) > FIRST_CONNECTION_NS && !is_connected(call->attempts[0]) &&
        !is_connected(call->attempts[1])) {
        rf_error_set(&err, RF_ERR_IO, "cannot connect: the host does not answer");
        leave(c, &c->active, call);
        if (call->failures)
            end_call(c, call, &err);
        else
            try_later(c, call, false, 0, &err);
        return;
    }
    if (rf_sub(now, call->heard) > store_of(call)->settings.timeout_ns) {
        rf_error_set(&err, RF_ERR_IO, "the server has sent nothing for %g s",
                     (double)store_of(call)->settings.timeout_ns * 1e-9);
        leave(c, &c->active, call);
        try_later(c, call, false, 0, &err);
        return;
    }
    /* Second requests are few, since a server that is slow for all would only get slower. */
    rf_attempt *const *both = call->attempts;
    const rf_attempt *newest = both[both[1] != NULL];
    if (!store_of(call)->settings.hedges ||
        rf_sub(now, newest->began) < rf_mul(patience_for(c, call), call->patience) ||
        (!both[1] && c->seconds > c->most_attempts / 8))
        return;
    if (both[1])
        drop_attempt(c, call, both[1]->received < both[0]->received);
    call->patience = rf_mul(call->patience, 2);
    rf_count(&c->io->requests, 1);
    rf_count(&c->io->retries, 1);
    (void)add_attempt(c, call, NULL);
}

static void tick(rf_client *c, uint64_t now)
{
    rf_list *const lists[] = {&c->ready, &c->active, &c->resting};
    for (size_t i = 0; i < RF_COUNT_OF(lists); i++) {
        for (rf_call *call = call_at(lists[i]->first), *next; call; call = next) {
            next = call_at(call->link.next);
            if (call->request->cancelled && *call->request->cancelled) {
                leave(c, lists[i], call);
                end_call(c, call, &(rf_error){RF_ERR_CANCELLED, "stopped"});
            } else if (lists[i] == &c->active) {
                watch(c, call, now);
            } else if (lists[i] == &c->resting && now >= call->due) {
                leave(c, lists[i], call);
                rf_list_prepend(&c->ready, &call->link);
            }
        }
    }
}

static int on_socket(CURL *curl, curl_socket_t fd, int wanted, void *user, void *own)
{
    const rf_client *c = user;
    if (wanted == CURL_POLL_REMOVE)
        rf_poller_forget(c->poller, fd);
    else
        rf_poller_watch(c->poller, (rf_socket_events){.fd = fd,
                                                      .can_read = wanted & CURL_POLL_IN,
                                                      .can_write = wanted & CURL_POLL_OUT});
    return 0;
}

static int on_timer(CURLM *multi, long ms, void *user)
{
    ((rf_client *)user)->curl_due = ms < 0 ? RF_NO_DEADLINE : rf_now_ns() + (uint64_t)ms * MS;
    return 0;
}

static void drive(rf_client *c, uint64_t until)
{
    rf_socket_events events[RF_POLLER_EVENTS];
    int running;
    until = rf_min(until, c->curl_due);
    int ms = until == RF_NO_DEADLINE ? -1 : (int)rf_ceil_div(rf_sub(until, rf_now_ns()), MS);
    for (size_t i = 0, count = rf_poller_wait(c->poller, ms, events); i < count; i++)
        curl_multi_socket_action(c->multi, events[i].fd,
                                 (events[i].can_read ? CURL_CSELECT_IN : 0) |
                                     (events[i].can_write ? CURL_CSELECT_OUT : 0),
                                 &running);
    if (rf_now_ns() >= c->curl_due) {
        c->curl_due = RF_NO_DEADLINE;
        curl_multi_socket_action(c->multi, CURL_SOCKET_TIMEOUT, 0, &running);
    }
    for (const CURLMsg *message; (message = curl_multi_info_read(c->multi, &running));) {
        char *attempt = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &attempt);
        end_attempt(c, (rf_attempt *)attempt, message->data.result);
    }
}

/* False once the client is closing. */
static bool take_submitted(rf_client *c)
{
    pthread_mutex_lock(&c->lock);
    const rf_call *first = call_at(c->submitted.first);
    if (first && store_of(first) != c->sized_for) {
        c->sized_for = store_of(first);
        c->most_attempts =
            (uint32_t)rf_ceil_div(rf_client_connections(c->sized_for), c->io->client_count);
        curl_multi_setopt(c->multi, CURLMOPT_MAXCONNECTS,
                          (long)(c->most_attempts + c->most_attempts / 8 + 1));
    }
    for (rf_link *link; (link = rf_list_shift(&c->submitted));)
        rf_list_append(&c->ready, link);
    bool goes_on = !c->closing;
    pthread_mutex_unlock(&c->lock);
    return goes_on;
}

static void *serve(void *arg)
{
    rf_client *c = arg;
    for (uint64_t next_tick = 0; take_submitted(c);) {
        if (rf_now_ns() >= next_tick) {
            tick(c, rf_now_ns());
            next_tick = rf_now_ns() + TICK_NS;
        }
        start_ready(c);
        drive(c, c->active.first || c->resting.first ? next_tick : RF_NO_DEADLINE);
    }
    return NULL;
}

void rf_client_submit(rf_client *c, rf_request *request)
{
    rf_call *call = rf_calloc(1, sizeof *call);
    if (!call) {
        rf_request_end(request, &(rf_error){RF_ERR_NOMEM, "out of memory"});
        return;
    }
    call->request = request;
    pthread_mutex_lock(&c->lock);
    if (!c->submitted.first)
        rf_poller_wake(c->poller);
    rf_list_append(&c->submitted, &call->link);
    pthread_mutex_unlock(&c->lock);
}

void rf_client_destroy(rf_client *c)
{
    if (!c)
        return;
    if (c->has_thread) {
        pthread_mutex_lock(&c->lock);
        c->closing = true;
        pthread_mutex_unlock(&c->lock);
        rf_poller_wake(c->poller);
        pthread_join(c->thread, NULL);
    }
    for (rf_attempt *a; (a = RF_OUTER(rf_list_shift(&c->spare_attempts), rf_attempt, link));) {
        curl_easy_cleanup(a->curl);
        rf_free(a);
    }
    curl_multi_cleanup(c->multi);
    rf_poller_destroy(c->poller);
    pthread_mutex_destroy(&c->lock);
    rf_free(c);
}

static rf_status start(rf_client *c, rf_error *err)
{
    RF_TRY(rf_poller_create(&c->poller, err));
    if (!c->multi)
        return rf_no_memory(err);
    curl_multi_setopt(c->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(c->multi, CURLMOPT_SOCKETDATA, c);
    curl_multi_setopt(c->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(c->multi, CURLMOPT_TIMERDATA, c);
    RF_TRY(rf_thread_start(&c->thread, "reelfeed-http", serve, c, err));
    c->has_thread = true;
    return RF_OK;
}

rf_status rf_client_create(rf_io *io, rf_client **out, rf_error *err)
{
    rf_client *c = rf_malloc(sizeof *c);
    if (!c)
        return rf_no_memory(err);
    *c = (rf_client){.io = io,
                     .multi = curl_multi_init(),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .curl_due = RF_NO_DEADLINE,
                     .random = rf_now_ns()};
    rf_status status = start(c, err);
    if (status == RF_OK)
        *out = c;
    else
        rf_client_destroy(c);
    return status;
}
