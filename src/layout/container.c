/* From a container to the layout of what it holds. */
#include <strings.h>

#include "config/choices.h"
#include "layout/arrays.h"
#include "layout/naming.h"

/* Few pages of a large index are read twice, and the kernel has those of a local file anyway. */
#define MOST_IDLE_LOCAL_BYTES RF_MIB(4)

static rf_status try_layout(const rf_opener *o, const rf_layout *layout,
                            const rf_stored_arrays *arrays)
{
    o->dataset->info.layout = layout->name;
    return layout->from_arrays(o, arrays);
}

static rf_status refuse_name(const char *asked, rf_error *err)
{
    rf_choices choices = {.given = asked};
    for (size_t i = 0; rf_layout_at(i); i++)
        if (rf_layout_at(i)->from_arrays)
            rf_choices_add(&choices, rf_layout_at(i)->name);
    return rf_choices_refuse(&choices, RF_ERR_ARGUMENT, "layout", err);
}

static rf_status choose_layout(const rf_opener *o, const rf_stored_arrays *arrays,
                               const rf_layout **out)
{
    if (rf_description_has_rule(o->described))
        return try_layout(o, *out = &rf_described_layout, arrays);
    const char *asked = rf_opener_asked_layout(o);
    for (size_t i = 0; (*out = rf_layout_at(i)); i++) {
        const rf_layout *layout = *out;
        if (!layout->from_arrays || (asked && strcasecmp(asked, layout->name) != 0))
            continue;
        rf_status status = try_layout(o, layout, arrays);
        if (status != RF_DECLINED)
            return status;
        if (asked)
            return rf_fail(o->err, RF_ERR_FORMAT, "the %s layout needs %s", asked, layout->needs);
    }
    RF_ASSERT(asked);
    return refuse_name(asked, o->err);
}

static rf_status from_arrays(const rf_opener *o)
{
    const rf_container_format *format = o->container->format;
    const rf_layout *layout = NULL;
    rf_stored_arrays arrays = {0};
    rf_status status = format->list(o->container, o->plan, o->opts->raw_columns, &arrays, o->err);
    for (size_t i = 0; status == RF_OK && i < arrays.count; i++)
        if (arrays.items[i].column)
            rf_chunked_set_missing(arrays.items[i].column, arrays.items[i].name,
                                   o->described->missing_chunks);
    if (status == RF_OK)
        status = choose_layout(o, &arrays, &layout);
    rf_stored_arrays_free(&arrays);
    RF_TRY(status);
    if (format->watch_arrays)
        RF_TRY(format->watch_arrays(o->container, o->err));
    if (layout->finish)
        RF_TRY(layout->finish(o));
    RF_TRY(rf_opener_add_episode_attributes(o));
    return rf_dataset_number_episode_rows(o->dataset, o->err);
}

static rf_status add_linked_files(const rf_opener *o)
{
    const rf_container_format *format = o->container->format;
    rf_source *linked;
    for (size_t i = 0; format->linked_file_at && (linked = format->linked_file_at(o->container, i));
         i++) {
        if (!o->dataset->storage.count)
            RF_TRY(
                rf_dataset_add_storage(o->dataset, rf_source_retain(o->dataset->source), o->err));
        if (linked->size) /* else it is not there */
            RF_TRY(rf_dataset_add_storage(o->dataset, rf_source_retain(linked), o->err));
    }
    return RF_OK;
}

static rf_status from_container(const rf_opener *o)
{
    RF_TRY(add_linked_files(o));
    o->dataset->info.format = o->container->format->name;
    o->dataset->info.version = o->container->version;
    for (size_t i = 0; rf_layout_at(i) && !rf_description_has_rule(o->described); i++) {
        if (!rf_layout_at(i)->from_container)
            continue;
        rf_status status = rf_layout_at(i)->from_container(o);
        if (status != RF_DECLINED)
            return status;
    }
    return from_arrays(o);
}

rf_status rf_opener_open_as(const rf_opener *outer, const rf_container_format *format,
                            bool is_folder)
{
    rf_opener o = *outer;
    rf_source *source = o.dataset->source;
    /* A writer may be at work. What changes meanwhile is judged at the first read afterwards. */
    source->watch.is_off = format->watch_arrays;
    const char *name = rf_path_name(source->path);
    if (!o.members && rf_is_episode_name(name, strcspn(name, ".")))
        o.role = RF_FILE_IS_EPISODE;
    rf_container wanted = {.format = format,
                           .source = source,
                           .is_folder = is_folder,
                           .members = o.members,
                           .version = o.opts->version};
    uint64_t most_idle = o.plan->index->most_idle;
    if (!rf_source_is_remote(source))
        o.plan->index->most_idle = rf_min(most_idle, MOST_IDLE_LOCAL_BYTES);
    rf_status status = rf_open_wanted_arrays(&o, wanted, &o.container);
    if (status == RF_OK)
        status = from_container(&o);
    source->watch.is_off = false;
    o.plan->index->most_idle = most_idle;
    if (status == RF_OK && format->has_attribute)
        o.dataset->container = o.container;
    else
        rf_container_close(o.container);
    return status;
}
