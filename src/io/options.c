#include "io/options.h"

#include "base/name.h"
#include "column/parse.h"
#include "column/text_scan.h"

static const struct {
    const char *name;
    FileFormat format;
} FORMATS[] = {{"csv", FILE_FORMAT_CSV},     {"tsv", FILE_FORMAT_TSV},      {"tab", FILE_FORMAT_TSV},
               {"jsonl", FILE_FORMAT_JSONL}, {"ndjson", FILE_FORMAT_JSONL}, {"json", FILE_FORMAT_JSONL}};

static FileFormat format_named(const char *name, size_t length) {
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        if (is_word(name, length, FORMATS[i].name)) return FORMATS[i].format;
    }
    return FILE_FORMAT_AUTO;
}

Compression path_compression(const char *path) {
    const char *dot = strrchr(path, '.');
    if (dot && is_word(dot, strlen(dot), ".gz")) return COMPRESSION_GZIP;
    return dot && is_word(dot, strlen(dot), ".zst") ? COMPRESSION_ZSTD : COMPRESSION_NONE;
}

FileFormat path_format(const char *path) {
    const char *end = path_compression(path) ? strrchr(path, '.') : path + strlen(path);
    const char *ending = end;
    while (ending > path && ending[-1] != '.') ending--;
    return ending > path ? format_named(ending, (size_t)(end - ending)) : FILE_FORMAT_AUTO;
}

static bool copy_text(char *to, size_t room, const char *value) {
    TRY(strlen(value) < room);
    memcpy(to, value, strlen(value) + 1);
    return true;
}

static bool set_choice(Choice *choice, const char *value) {
    Value flag;
    TRY(value_parse(TYPE(BOOLEAN), value, strlen(value), &flag));
    *choice = flag.integer ? CHOICE_YES : CHOICE_NO;
    return true;
}

static bool set_format(FileOptions *options, const char *value) {
    options->format = format_named(value, strlen(value));
    return options->format != FILE_FORMAT_AUTO;
}

static bool set_delimiter(FileOptions *options, const char *value) {
    if (strcmp(value, "\\t") == 0 || is_word(value, strlen(value), "tab")) value = "\t";
    options->delimiter = *value;
    return strlen(value) == 1 && (unsigned char)*value < 0x80 && !strchr("\"\r\n", *value) && !is_digit(*value) &&
           !is_letter(*value);
}

static bool set_header(FileOptions *options, const char *value) {
    return set_choice(&options->header, value);
}

static bool set_escape_formulas(FileOptions *options, const char *value) {
    return set_choice(&options->escape_formulas, value);
}

static bool set_skip(FileOptions *options, const char *value) {
    Value count;
    TRY(value_parse(TYPE(BIGINT), value, strlen(value), &count) && count.integer >= 0);
    options->has_skip = true;
    options->skip = (size_t)count.integer;
    return true;
}

static bool set_decimal(FileOptions *options, const char *value) {
    options->decimal = *value;
    return strcmp(value, ".") == 0 || strcmp(value, ",") == 0;
}

static bool set_null(FileOptions *options, const char *value) {
    options->has_null = true;
    return !strpbrk(value, "\"\r\n") && copy_text(options->null, sizeof options->null, value);
}

static bool set_timestamp_format(FileOptions *options, const char *value) {
    return strchr(value, '%') && copy_text(options->timestamp_format, sizeof options->timestamp_format, value);
}

/* A suffix such as //IGNORE would make iconv drop what it cannot read. */
static bool set_encoding(FileOptions *options, const char *value) {
    bool is_default = is_word(value, strlen(value), "utf-8") || is_word(value, strlen(value), "utf8");
    return *value && !strchr(value, '/') &&
           copy_text(options->encoding, sizeof options->encoding, is_default ? "" : value);
}

static const struct {
    const char *name;
    bool (*set)(FileOptions *options, const char *value);
    const char *expected;
} OPTIONS[] = {
    {"format", set_format, "'csv', 'tsv' or 'jsonl'"},
    {"delimiter", set_delimiter, "one ASCII mark, such as ';', '|' or '\\t'"},
    {"header", set_header, "true or false"},
    {"skip", set_skip, "a number of lines"},
    {"decimal", set_decimal, "'.' or ','"},
    {"null", set_null, "a short text with no quote or line break"},
    {"timestamp_format", set_timestamp_format, "a format such as '%d/%m/%Y %H:%M'"},
    {"encoding", set_encoding, "a name such as 'windows-1252' or 'utf-16'"},
    {"escape_formulas", set_escape_formulas, "true or false"},
};

bool file_options_set(Context *cx, FileOptions *options, const char *name, const char *value, Span span) {
    if (name_equal(name, "time_zone")) return (options->zone = zone_find(cx, value, span)) != NULL;
    Suggestion suggestion = {.wanted = name};
    suggestion_offer(&suggestion, "time_zone");
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        suggestion_offer(&suggestion, OPTIONS[i].name);
        if (!name_equal(name, OPTIONS[i].name)) continue;
        if (OPTIONS[i].set(options, value)) return true;
        FAIL_AT(cx, WEIR_ERROR_QUERY, span, "the option %s must be %s", OPTIONS[i].name, OPTIONS[i].expected);
    }
    error_set(cx, WEIR_ERROR_QUERY, span,
              "the options are format, delimiter, header, skip, decimal, null, timestamp_format, time_zone, encoding "
              "and escape_formulas",
              "a file has no option \"%s\"", name);
    suggestion_hint(cx, &suggestion);
    return false;
}
