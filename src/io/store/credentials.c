#include "io/store/credentials.h"

/* Keys are renewed this long before they expire, or at half their life if that is short. */
#define MARGIN_SECONDS 300
#define MOST_UNSURE_LOOK_UPS 2
#define NEVER ((time_t)INT64_MAX)

/* Many reads meet an expired token together, and only the first has it looked up again. */
bool rf_credentials_renew(rf_credentials *credentials, rf_attempt *attempt, bool have_expired)
{
    /* The instance may have been slow to say that it has a role. */
    bool may_have_come = attempt->keys.is_unsure &&
                         attempt->keys.generation <= MOST_UNSURE_LOOK_UPS &&
                         (attempt->reply.status == 401 || attempt->reply.status == 403);
    if (attempt->call->has_renewed_keys || !(have_expired || may_have_come))
        return false;
    attempt->call->has_renewed_keys = true;
    attempt->call->redirects = 0;
    rf_remote_lock();
    if (credentials->keys.generation == attempt->keys.generation)
        credentials->due = credentials->keys.expires = 1;
    rf_remote_unlock();
    return true;
}

/* Free the keys also if this fails. */
static rf_status look_up(const rf_key_providers *providers, const rf_store *store,
                         const atomic_bool *cancelled, rf_keys *out, rf_error *err)
{
    rf_key_search s = {
        .store = store, .set = store->settings.of, .cancelled = cancelled, .keys = out, .err = err};
    rf_status status = RF_ABSENT;
    for (size_t i = 0;
         status == RF_ABSENT && !rf_is_true(s.set[RF_SET_ANONYMOUS]) && i < providers->count; i++) {
        status = providers->items[i].find(&s);
        if (status < 0)
            rf_error_prefix(err, "no %s credentials from %s", providers->owner,
                            providers->items[i].name);
    }
    rf_free(s.answer.items);
    rf_names_free(&s.texts);
    return status == RF_ABSENT ? RF_OK : status;
}

static bool are_set(const rf_keys *keys)
{
    return keys->id || keys->token;
}

static void note_look_up(rf_credentials *c, rf_keys *found, const rf_error *failure)
{
    time_t now = time(NULL);
    if (!failure) {
        found->generation = c->keys.generation + 1;
        rf_keys_free(&c->keys);
        c->keys = *found;
        *found = (rf_keys){0};
    }
    /* A failure stands for a moment, or each request in the queue would ask again. */
    time_t left = c->keys.expires - now;
    bool can_go_on = !failure || (are_set(&c->keys) && left > 0);
    c->failure = can_go_on ? (rf_error){0} : *failure;
    if (!failure && !c->keys.expires)
        c->due = NEVER;
    else
        c->due = now + (!failure && left > (time_t)2 * MARGIN_SECONDS ? left - MARGIN_SECONDS
                        : left > 3                                    ? left / 2
                                                                      : 1);
}

static rf_status copy_keys(const rf_credentials *c, rf_keys *out, rf_error *err)
{
    const rf_keys *keys = &c->keys;
    if (c->failure.status != RF_OK)
        return rf_error_copy(err, &c->failure);
    *out = (rf_keys){.id = keys->id ? rf_strdup(keys->id) : NULL,
                     .secret = keys->id ? rf_strdup(keys->secret) : NULL,
                     .token = keys->token ? rf_strdup(keys->token) : NULL,
                     .expires = keys->expires,
                     .generation = keys->generation,
                     .is_unsure = keys->is_unsure};
    return (keys->id && (!out->id || !out->secret)) || (keys->token && !out->token)
               ? rf_no_memory(err)
               : RF_OK;
}

rf_status rf_credentials_get(rf_credentials *credentials, const rf_store *store,
                             const atomic_bool *cancelled, rf_keys *out, rf_error *err)
{
    rf_remote_lock();
    if (time(NULL) >= credentials->due) {
        rf_remote_unlock();
        rf_keys found = {0};
        rf_error failure;
        rf_status status = look_up(credentials->providers, store, cancelled, &found, &failure);
        rf_remote_lock();
        if (status == RF_OK && !are_set(&found) && are_set(&credentials->keys))
            status = rf_fail(&failure, found.is_unsure ? RF_ERR_IO : RF_ERR_DENIED,
                             "the credentials have expired, and their source is gone");
        if (status != RF_ERR_CANCELLED)
            note_look_up(credentials, &found, status == RF_OK ? NULL : &failure);
        rf_keys_free(&found);
    }
    rf_status status = cancelled && *cancelled ? rf_fail(err, RF_ERR_CANCELLED, "stopped")
                                               : copy_keys(credentials, out, err);
    rf_remote_unlock();
    return status;
}
