/* All that is parsed of a server's replies and of AWS's files gets the same bytes. */
#include <stdlib.h>

#include "fuzz.h"
#include "io/http/attempt.h"
#include "io/http/url.h"
#include "io/http/xml.h"
#include "io/store/hub/hub.h"
#include "io/store/s3/profile.h"
#include "io/store/s3/s3.h"
#include "io/store/web.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    rf_error err;
    rf_names names = {0};
    rf_listing listing = {.names = &names};
    char *token = NULL, *text = rf_strndup(bytes, size);
    rf_s3_read_listing(bytes, size, "a/", &listing, &token, &err);
    rf_web_read_listing(bytes, size, &listing, NULL, &err);
    rf_hub_read_listing(bytes, size, "a", &listing, &err);
    for (size_t i = 0; i < names.count; i++)
        if (!rf_path_stays_inside(names.items[i], strlen(names.items[i])))
            abort();
    rf_names_free(&names);
    rf_free(token);
    rf_free(rf_xml_find(bytes, size, "Code"));

    rf_keys keys = {0};
    rf_keys_read_json(bytes, size, &keys, &err);
    rf_keys_free(&keys);

    rf_reply reply = {0};
    for (const char *line = text; line && *line; line += strcspn(line + 1, "\n") + 1)
        rf_reply_take_header(&reply, &(rf_store_ops){.headers = {"X-Error-Code"}}, line + 1,
                             strcspn(line + 1, "\n"));
    rf_free(reply.next);

    rf_profile profile = {.name = "default"};
    rf_profile_read(text, size % 2, &profile, &err);
    rf_profile_free(&profile);
    rf_url url;
    rf_url_parse(text, &url);
    rf_url_free(&url);
    rf_free(text);
    return 0;
}
