/* Works out from the first lines of a CSV file how it is laid out: the separator, title rows and header. */
#pragma once

#include "column/cursor.h"
#include "io/name_table.h"
#include "io/options.h"

typedef struct CsvLayout {
    bool is_found; /* false while the text has no complete row with anything in it */
    bool has_header;
    bool has_units; /* the first row below the header is not data */
    char delimiter;
    size_t top, body; /* where the table begins, and where its first row of data does */
    size_t width;
    NameTable names; /* one for each field; column1 and so on without a header */
} CsvLayout;

/* `text` is whole lines and is padded; `is_whole` says that no more follow. `delimiter` is the one to assume where
 * the text shows none. The caller frees layout->names. */
bool csv_find_layout(Context *cx, const char *text, size_t size, bool is_whole, char delimiter,
                     const FileOptions *options, Schema declared, CsvLayout *layout);
