#include "format/hdf5/write_library.h"

#include <blosc.h>
#include <errno.h>
#include <stdlib.h>

#define BLOSC_FILTER 32001
#define BLOSC_LEVEL 5

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static H5E_auto2_t their_printer;
static void *their_data;
static rf_text cause;
static atomic_bool has_failed;

static herr_t note_innermost(unsigned depth, const H5E_error2_t *entry, void *user)
{
    /* A failed system call is described at length, with its number among the rest. */
    const char *number = entry->desc ? strstr(entry->desc, "errno = ") : NULL;
    char words[128] = "";
    if (number)
        strerror_r((int)strtol(number + strlen("errno = "), NULL, 10), words, sizeof words);
    if (!*cause.chars && entry->desc)
        rf_text_add(&cause, "%s", number ? words : entry->desc);
    return 0;
}

static herr_t note_cause(hid_t stack, void *user)
{
    return H5Ewalk2(stack, H5E_WALK_UPWARD, note_innermost, NULL);
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A file that failed to open or to close is left in a state that makes H5close print or crash. */
static void close_at_exit(void)
{
    if (!has_failed)
        H5close();
}

static void set_up(void)
{
    if (H5dont_atexit() >= 0)
        atexit(close_at_exit);
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

/* The settings are those of the filter that hdf5plugin has. */
static size_t run_blosc(unsigned flags, size_t count, const unsigned *settings, size_t size,
                        size_t *capacity, void **data)
{
    size_t bytes = size + BLOSC_MAX_OVERHEAD;
    const char *codec = BLOSC_BLOSCLZ_COMPNAME;
    bool expands = flags & H5Z_FLAG_REVERSE;
    if (count < 4 || (expands && blosc_cbuffer_validate(*data, size, &bytes) != 0) ||
        (count > 6 && blosc_compcode_to_compname((int)settings[6], &codec) < 0))
        return 0;
    void *out = H5allocate_memory(bytes, false);
    int made = !out      ? 0
               : expands ? blosc_decompress_ctx(*data, out, bytes, 1)
                         : blosc_compress_ctx(count > 4 ? (int)settings[4] : BLOSC_LEVEL,
                                              count > 5 ? (int)settings[5] : BLOSC_SHUFFLE,
                                              settings[2], size, *data, out, bytes, codec, 0, 1);
    H5free_memory(made > 0 ? *data : out);
    if (made <= 0)
        return 0;
    *data = out;
    *capacity = bytes;
    return (size_t)made;
}

void rf_libhdf5_enter(void)
{
    static const H5Z_class2_t blosc = {.version = H5Z_CLASS_T_VERS,
                                       .id = BLOSC_FILTER,
                                       .encoder_present = 1,
                                       .decoder_present = 1,
                                       .name = "blosc",
                                       .filter = run_blosc};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static bool is_registered;
    pthread_once(&once, set_up);
    take_lock();
    H5Eget_auto2(H5E_DEFAULT, &their_printer, &their_data);
    H5Eset_auto2(H5E_DEFAULT, note_cause, NULL);
    if (!is_registered)
        is_registered = H5Zregister(&blosc) >= 0;
    cause = (rf_text){0};
}

void rf_libhdf5_leave(void)
{
    H5Eset_auto2(H5E_DEFAULT, their_printer, their_data);
    drop_lock();
}

rf_status rf_libhdf5_check(int64_t result, rf_error *err)
{
    if (result >= 0)
        return RF_OK;
    has_failed = true;
    return rf_fail(err, RF_ERR_IO, "libhdf5 failed: %s", cause.chars);
}

herr_t rf_libhdf5_set_blosc(hid_t creation, size_t element_bytes, size_t chunk_bytes)
{
    const unsigned settings[] = {2,
                                 BLOSC_VERSION_FORMAT,
                                 (unsigned)element_bytes,
                                 (unsigned)chunk_bytes,
                                 BLOSC_LEVEL,
                                 BLOSC_SHUFFLE,
                                 BLOSC_LZ4};
    return H5Pset_filter(creation, BLOSC_FILTER, H5Z_FLAG_OPTIONAL, RF_COUNT_OF(settings),
                         settings);
}

hid_t rf_libhdf5_type(rf_dtype dtype)
{
    if (dtype == RF_BYTES)
        return H5Tvlen_create(H5T_NATIVE_UINT8);
    if (dtype == RF_BOOL) {
        hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
        H5Tenum_insert(type, "FALSE", &(int8_t){0});
        H5Tenum_insert(type, "TRUE", &(int8_t){1});
        return type;
    }
    const hid_t bases[] = {[RF_INT8] = H5T_NATIVE_INT8,
                           H5T_NATIVE_UINT8,
                           H5T_NATIVE_INT16,
                           H5T_NATIVE_UINT16,
                           H5T_NATIVE_INT32,
                           H5T_NATIVE_UINT32,
                           H5T_NATIVE_INT64,
                           H5T_NATIVE_UINT64,
                           H5T_NATIVE_FLOAT,
                           H5T_NATIVE_FLOAT,
                           H5T_NATIVE_DOUBLE,
                           H5T_C_S1};
    hid_t type = H5Tcopy(bases[dtype]);
    if (dtype == RF_STRING) {
        H5Tset_size(type, H5T_VARIABLE);
        H5Tset_cset(type, H5T_CSET_UTF8);
    } else if (dtype == RF_FLOAT16) {
        H5Tset_fields(type, 15, 10, 5, 0, 10);
        H5Tset_size(type, 2);
        H5Tset_ebias(type, 15);
    }
    return type;
}

rf_status rf_libhdf5_buffer(const char *name, const rf_column *like, rf_values values,
                            const void **out, void **owned, rf_error *err)
{
    *out = values.data;
    *owned = NULL;
    if (!like->is_variable)
        return RF_OK;
    size_t count = values.rows * rf_product(like->shape, like->ndim);
    *out = *owned = rf_malloc(count * (sizeof(hvl_t) + 1) + values.bytes);
    if (!*owned)
        return rf_no_memory(err);
    char *text = (char *)*owned + count * sizeof(hvl_t);
    for (size_t i = 0; i < count; i++) {
        size_t size = values.offsets[i + 1] - values.offsets[i];
        const uint8_t *value = size ? values.data + values.offsets[i] : (const uint8_t *)"";
        if (like->dtype == RF_BYTES) {
            ((hvl_t *)*owned)[i] = (hvl_t){size, (void *)value};
            continue;
        }
        if (memchr(value, '\0', size))
            return rf_fail(err, RF_ERR_UNSUPPORTED,
                           "'%s' has a string with a NUL in it, which HDF5 cannot hold", name);
        ((char **)*owned)[i] = memcpy(text, value, size);
        text += size;
        *text++ = '\0';
    }
    return RF_OK;
}
