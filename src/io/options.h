/* The WITH options of a file. All zero means: work everything out from the file and its name. */
#pragma once

#include "base/calendar.h"

typedef enum FileFormat { FILE_FORMAT_AUTO, FILE_FORMAT_CSV, FILE_FORMAT_TSV, FILE_FORMAT_JSONL } FileFormat;
typedef enum Choice { CHOICE_AUTO, CHOICE_NO, CHOICE_YES } Choice;
typedef enum Compression { COMPRESSION_NONE, COMPRESSION_GZIP, COMPRESSION_ZSTD } Compression;

/* It holds no pointer that it owns, so it may be copied. */
typedef struct FileOptions {
    FileFormat format;
    Choice header, escape_formulas;
    char delimiter, decimal;
    bool has_skip, has_null;
    size_t skip;      /* lines */
    const Zone *zone; /* of timestamps that state no offset */
    char null[64];
    char timestamp_format[128];
    char encoding[64];
} FileOptions;

/* Sets one option from its value as text: 'true', '3', ';'. An unknown name or a wrong value is an error at `span`. */
bool file_options_set(Context *cx, FileOptions *options, const char *name, const char *value, Span span);

/* What a file's name says; FILE_FORMAT_AUTO where it says nothing. */
FileFormat path_format(const char *path);
Compression path_compression(const char *path);
