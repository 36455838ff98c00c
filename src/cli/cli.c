#include "cli/cli.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "config/choices.h"
#include "config/options.h"

void cli_print_plain(FILE *stream, const char *text)
{
    char *copy = strdup(text);
    if (copy)
        rf_make_plain(copy);
    fputs(copy ? copy : "?", stream);
    free(copy);
}

int cli_fail(int status, const char *format, ...)
{
    char message[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    fputs("reelfeed: ", stderr);
    cli_print_plain(stderr, message);
    fputc('\n', stderr);
    return status;
}

int cli_bad_option(char **argv, int code, const struct option *options)
{
    char given[RF_LONGEST_HINT], name[RF_LONGEST_HINT];
    snprintf(given, sizeof given, "%.*s", (int)strcspn(argv[optind - 1], "="), argv[optind - 1]);
    rf_choices choices = {.given = given};
    for (; options->name; options++) {
        snprintf(name, sizeof name, "--%s", options->name);
        rf_choices_add(&choices, name);
    }
    const char *fault = code == ':'                           ? "needs a value"
                        : strcmp(given, choices.nearest) == 0 ? "takes no value"
                                                              : NULL;
    if (!fault && *choices.nearest)
        return cli_fail(CLI_USAGE, "%s is not an option; did you mean %s?", given, choices.nearest);
    return cli_fail(CLI_USAGE, "%s %s; see 'reelfeed %s --help'", given,
                    fault ? fault : "is not an option", argv[0]);
}

bool cli_refuse(rf_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    err->status = RF_ERR_ARGUMENT;
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    return false;
}

bool cli_parse_count(const char *name, const char *text, uint64_t least, uint64_t most,
                     uint64_t *out, rf_error *err)
{
    rf_option_spec spec = {
        .name = name, .read = rf_option_count, .least = (double)least, .most = (double)most};
    return rf_option_read_text(&spec, text, out, err) == RF_OK;
}

bool cli_add_storage_option(cli_storage *storage, char *text, rf_error *err)
{
    const char *name = rf_take_until(&text, '=');
    if (!text || storage->count + 1 == CLI_COUNT(storage->options))
        return cli_refuse(err, "--storage takes NAME=VALUE, once for each name");
    storage->options[storage->count++] = (rf_option){name, text};
    return true;
}

double cli_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

cli_size cli_format_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 999.995 && unit + 1 < CLI_COUNT(units); unit++)
        value /= 1000;
    cli_size size;
    snprintf(size.text, sizeof size.text, "%.*f %s", unit ? 2 : 0, value, units[unit]);
    return size;
}

json_t *cli_string(const char *text)
{
    json_t *string = json_string(text);
    char *copy = string || !text ? NULL : strdup(text);
    if (!copy)
        return string ? string : json_null();
    for (char *c = copy; *c; c++)
        if ((unsigned char)*c >= 0x80)
            *c = '?';
    string = json_string(copy);
    free(copy);
    return string;
}

json_t *cli_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    json_t *string = json_vsprintf(format, args);
    va_end(args);
    return string;
}

void cli_print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(8));
    putchar('\n');
    json_decref(value);
}

typedef struct cell {
    char text[2048];
    int width; /* in characters */
} cell;

/* Markdown leaves an underscore inside a word alone. */
static bool is_markup(const char *text, size_t i)
{
    return text[i] == '_' ? !(i && isalnum((uint8_t)text[i - 1]) && isalnum((uint8_t)text[i + 1]))
                          : strchr("\\|<[`*&~", text[i]) != NULL;
}

static cell cell_at(const json_t *rows, size_t row, size_t column)
{
    cell c = {0};
    char plain[sizeof c.text / 2];
    const char *text = json_string_value(json_array_get(json_array_get(rows, row), column));
    snprintf(plain, sizeof plain, "%s", text ? text : "");
    rf_make_plain(plain);
    for (size_t i = 0, length = 0; plain[i]; i++) {
        if (is_markup(plain, i))
            c.text[length++] = '\\';
        c.text[length++] = plain[i];
        c.width += is_markup(plain, i) + ((plain[i] & 0xc0) != 0x80);
    }
    return c;
}

static void print_cell(cell c, int width, char align)
{
    int gap = width - c.width;
    printf("| %*s%s%*s ", align == 'r' ? gap : 0, "", c.text, align == 'r' ? 0 : gap, "");
}

void cli_print_table(json_t *rows, const char *align)
{
    int widths[16] = {0};
    size_t columns = strnlen(align, CLI_COUNT(widths));
    for (size_t row = 0; row < json_array_size(rows); row++) {
        for (size_t c = 0; c < columns; c++) {
            int width = cell_at(rows, row, c).width;
            widths[c] = width > widths[c] ? width : widths[c];
        }
    }
    for (size_t row = 0; row < json_array_size(rows); row++) {
        for (size_t c = 0; c < columns; c++)
            print_cell(cell_at(rows, row, c), widths[c], align[c]);
        puts("|");
        for (size_t c = 0; row == 0 && c < columns; c++) {
            putchar('|');
            for (int i = 0; i <= widths[c]; i++)
                putchar('-');
            printf("%c%s", align[c] == 'r' ? ':' : '-', c + 1 == columns ? "|\n" : "");
        }
    }
    json_decref(rows);
}

bool cli_on_wait(void *unused, const char *outage)
{
    if (outage)
        cli_fail(CLI_OK, "note: %s", outage);
    return true;
}
