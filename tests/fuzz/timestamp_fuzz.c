/* Any text either is refused, or gives a value that is written and read back the same. A file and a cast agree on it.
 * What follows the first line is a format for strptime. */
#include <stdlib.h>

#include "column/compare.h"
#include "column/format.h"
#include "column/moment.h"
#include "column/parse.h"
#include "io/cell.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const Type TYPES[] = {{TYPE_TIMESTAMP, 0, 0}, {TYPE_DATE, 0, 0},    {TYPE_TIME, 0, 0},
                             {TYPE_INTERVAL, 0, 0},  {TYPE_DOUBLE, 0, 0},  {TYPE_REAL, 0, 0},
                             {TYPE_BIGINT, 0, 0},    {TYPE_INTEGER, 0, 0}, {TYPE_DECIMAL, 38, 0},
                             {TYPE_DECIMAL, 38, 38}, {TYPE_DECIMAL, 9, 2}, {TYPE_BOOLEAN, 0, 0}};

static void require(bool condition) {
    if (!condition) abort();
}

static void check_round_trip(Type type, const Value *value) {
    char text[FORMAT_ROOM];
    size_t length = (size_t)(value_format(type, value, text) - text);
    Value again;
    require(value_parse(type, text, length, &again) && values_compare(type_storage(type), value, &again) == 0);
}

static void check_type(Type type, const char *text, const Cell *cell) {
    static const FileOptions OPTIONS = {0};
    Value cast, read;
    bool is_cast = value_parse(type, text, cell->length, &cast);
    if (is_cast) check_round_trip(type, &cast);
    for (Style style = STYLE_PLAIN; style < STYLE_FORMAT; style++) {
        if (!cell_read(cell, (Spelling){type, style, true}, &OPTIONS, &read)) continue;
        check_round_trip(type, &read);
        if (style != STYLE_PLAIN || (!is_cast && type_is_integer(type))) continue;
        if (type.id == TYPE_DATE && read.integer == FIRST_DATE) continue; /* an offset may take the cast before it */
        require(is_cast && (type.id == TYPE_DATE || values_compare(type_storage(type), &cast, &read) == 0));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data, *format = memchr(text, '\n', size);
    size_t length = format ? (size_t)(format++ - text) : size;
    char *padded = malloc(length + TEXT_PADDING);
    require(padded);
    memset(padded, '7', length + TEXT_PADDING);
    memcpy(padded, text, length);
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        check_type(TYPES[i], text, &(Cell){padded, (uint32_t)length, CELL_STRING});
    free(padded);
    Value time;
    Moment moment;
    if (format && moment_parse_format(text, length, format, size - length - 1, &moment) &&
        moment_tick(&moment, NULL, &time.integer)) {
        check_round_trip(TYPE(TIMESTAMP), &time);
    }
    return 0;
}
