#include <poll.h>
#include <unistd.h>

#include "io/http/ask.h"
#include "io/store/hub/hub.h"

#define POLL_MS 5

/* NULL if it cannot be read. */
static char *read_file(const char *path)
{
    char *text = NULL;
    (void)rf_read_small_file(path, &text, NULL);
    return text;
}

/* As it was pasted, or saved by an editor. */
static void clean_token(char *token)
{
    size_t length = 0;
    for (const char *c = token; *c; c++)
        if (!strchr(" \t\r\n", *c))
            token[length++] = *c;
    token[length] = '\0';
}

static rf_status read_token(rf_repository *repository, const char *home, rf_error *err)
{
    rf_store_settings *settings = &repository->store.settings;
    const char *token_path = rf_getenv("HF_TOKEN_PATH");
    RF_TRY(rf_setting_default(settings, RF_SET_TOKEN, rf_getenv("HF_TOKEN"), err));
    RF_TRY(rf_setting_default(settings, RF_SET_TOKEN, rf_getenv("HUGGING_FACE_HUB_TOKEN"), err));
    if (settings->of[RF_SET_TOKEN])
        return RF_OK;
    if (token_path)
        RF_TRY(rf_path_resolve(token_path, &repository->token_file, err));
    else if (!(repository->token_file = rf_format("%s/token", home)))
        return rf_no_memory(err);
    char *saved = read_file(repository->token_file);
    rf_status status = rf_setting_default(settings, RF_SET_TOKEN, saved, err);
    rf_free(saved);
    return status;
}

rf_status rf_hub_find_token(rf_repository *repository, const char *home, rf_error *err)
{
    char *const *of = repository->store.settings.of;
    if (!rf_is_true(of[RF_SET_ANONYMOUS]) &&
        !rf_is_true(rf_getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")))
        RF_TRY(read_token(repository, home, err));
    if (of[RF_SET_TOKEN])
        clean_token(of[RF_SET_TOKEN]);
    return RF_OK;
}

/* A login's refresh token may be good for one use, so the Hub's own command must make the exchange:
 * it takes the lock, and saves the result for everyone. */
static bool have_token_refreshed(const rf_repository *repository, const atomic_bool *cancelled)
{
    rf_path folder = rf_path_parent(repository->token_file);
    char *logins = read_file(rf_path_of("%s/stored_tokens", folder.chars).chars);
    rf_answer answer = {0};
    bool can_be = logins && strstr(logins, "refresh_token");
    if (can_be)
        (void)rf_ask_program("exec hf auth token </dev/null 2>/dev/null", cancelled, &answer, NULL);
    rf_free(answer.items);
    rf_free(logins);
    return can_be && !(cancelled && *cancelled);
}

static bool take_saved_token(rf_repository *repository, uint64_t generation)
{
    char *saved = read_file(repository->token_file);
    if (saved)
        clean_token(saved);
    rf_remote_lock();
    rf_keys *keys = &repository->renewed;
    const char *refused = keys->token ? keys->token : repository->store.settings.of[RF_SET_TOKEN];
    if (keys->generation == generation && saved && *saved && strcmp(saved, refused) != 0) {
        rf_free(keys->token);
        *keys = (rf_keys){.token = saved, .generation = generation + 1};
        saved = NULL;
    }
    bool is_new = keys->generation != generation;
    rf_remote_unlock();
    rf_free(saved);
    return is_new;
}

static bool renew(rf_repository *repository, uint64_t generation, const atomic_bool *cancelled)
{
    if (take_saved_token(repository, generation))
        return true;
    if (repository->refreshed_generation > generation) /* in vain, for an earlier request */
        return false;
    if (have_token_refreshed(repository, cancelled))
        repository->refreshed_generation = generation + 1;
    return take_saved_token(repository, generation);
}

/* Requests take turns: while one's command rewrites the file, another would find it empty. */
bool rf_hub_renew_token(rf_repository *repository, uint64_t generation,
                        const atomic_bool *cancelled)
{
    for (pid_t own = getpid(); atomic_exchange(&repository->renewer, own) == own;) {
        if (cancelled && *cancelled)
            return false;
        poll(NULL, 0, POLL_MS);
    }
    bool is_new = renew(repository, generation, cancelled);
    repository->renewer = 0;
    return is_new;
}
