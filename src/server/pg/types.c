#include "server/pg/types.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/pg/numeric.h"

/* PostgreSQL counts microseconds and days from 2000. */
#define EPOCH_DAYS INT64_C(10957)
#define MICROS_PER_DAY INT64_C(86400000000)
#define EPOCH_MICROS (EPOCH_DAYS * MICROS_PER_DAY)

/* The years 1 to 9999, in days since 1970. */
enum { FIRST_DAY = -719162, LAST_DAY = 2932896 };
enum { NANOS_PER_MICRO = 1000, MICRO_DIGITS = 6, MODIFIER_BASE = 4, UUID_BYTES = 16 };

/* ---- Reading the binary format; false means out of range ---- */

static bool read_integer(Message *field, WeirValue *value, Buffer *texts) {
    (void)texts;
    *value = (WeirValue){WEIR_TYPE_BIGINT, .integer = take_int(field, message_left(field))};
    return true;
}

static bool read_oid(Message *field, WeirValue *value, Buffer *texts) {
    read_integer(field, value, texts);
    value->integer &= UINT32_MAX;
    return true;
}

static bool read_boolean(Message *field, WeirValue *value, Buffer *texts) {
    (void)texts;
    *value = (WeirValue){WEIR_TYPE_BOOLEAN, .integer = take_int(field, 1) != 0};
    return true;
}

static bool read_float(Message *field, WeirValue *value, Buffer *texts) {
    bool is_single = message_left(field) == sizeof(float);
    read_integer(field, value, texts);
    value->type = WEIR_TYPE_DOUBLE;
    if (!is_single) return true;
    union {
        int32_t bits;
        float real;
    } single = {(int32_t)value->integer};
    value->real = single.real;
    return true;
}

static bool read_text(Message *field, WeirValue *value, Buffer *texts) {
    (void)value;
    size_t length = message_left(field);
    put_bytes(texts, take_bytes(field, length), length);
    return true;
}

static bool read_jsonb(Message *field, WeirValue *value, Buffer *texts) {
    field->is_short |= take_int(field, 1) != 1; /* the version of the format */
    return field->is_short || read_text(field, value, texts);
}

static bool read_uuid(Message *field, WeirValue *value, Buffer *texts) {
    (void)value;
    for (size_t i = 0; i < UUID_BYTES; i++) {
        bool starts_group = i == 4 || i == 6 || i == 8 || i == 10;
        put_format(texts, "%s%02x", starts_group ? "-" : "", (uint8_t)take_int(field, 1));
    }
    return true;
}

static bool read_numeric(Message *field, WeirValue *value, Buffer *texts) {
    (void)value;
    return numeric_to_text(field, texts);
}

static bool read_date(Message *field, WeirValue *value, Buffer *texts) {
    (void)texts;
    *value = (WeirValue){WEIR_TYPE_DATE, .integer = take_int(field, 4) + EPOCH_DAYS};
    return value->integer >= FIRST_DAY && value->integer <= LAST_DAY;
}

static bool read_time(Message *field, WeirValue *value, Buffer *texts) {
    (void)texts;
    value->type = WEIR_TYPE_TIME;
    return !__builtin_mul_overflow(take_int(field, 8), NANOS_PER_MICRO, &value->integer);
}

static bool read_timestamp(Message *field, WeirValue *value, Buffer *texts) {
    (void)texts;
    value->type = WEIR_TYPE_TIMESTAMP;
    return !__builtin_add_overflow(take_int(field, 8), EPOCH_MICROS, &value->integer) &&
           !__builtin_mul_overflow(value->integer, NANOS_PER_MICRO, &value->integer);
}

static bool read_interval(Message *field, WeirValue *value, Buffer *texts) {
    (void)value;
    int64_t micros = take_int(field, 8), days = take_int(field, 4), months = take_int(field, 4);
    put_format(texts, "%" PRId64 " months %" PRId64 " days %" PRId64 " microseconds", months, days, micros);
    return true;
}

/* ---- Types ---- */

/* The first row of a WeirType is the one that its columns have. */
static const PgType TYPES[] = {
    {OID_TEXT, "text", "text", 'S', -1, WEIR_TYPE_TEXT, read_text},
    {OID_BOOL, "bool", "boolean", 'B', 1, WEIR_TYPE_BOOLEAN, read_boolean},
    {21, "int2", "smallint", 'N', 2, WEIR_TYPE_SMALLINT, read_integer},
    {23, "int4", "integer", 'N', 4, WEIR_TYPE_INTEGER, read_integer},
    {OID_INT8, "int8", "bigint", 'N', 8, WEIR_TYPE_BIGINT, read_integer},
    {700, "float4", "real", 'N', 4, WEIR_TYPE_REAL, read_float},
    {OID_FLOAT8, "float8", "double precision", 'N', 8, WEIR_TYPE_DOUBLE, read_float},
    {1700, "numeric", "numeric", 'N', -1, WEIR_TYPE_DECIMAL, read_numeric},
    {1082, "date", "date", 'D', 4, WEIR_TYPE_DATE, read_date},
    {1083, "time", "time without time zone", 'D', 8, WEIR_TYPE_TIME, read_time},
    {OID_TIMESTAMP, "timestamp", "timestamp without time zone", 'D', 8, WEIR_TYPE_TIMESTAMP, read_timestamp},
    {1186, "interval", "interval", 'T', 16, WEIR_TYPE_INTERVAL, read_interval},
    {114, "json", "json", 'U', -1, WEIR_TYPE_JSON, read_text},
    {1184, "timestamptz", "timestamp with time zone", 'D', 8, WEIR_TYPE_TIMESTAMP, read_timestamp},
    {3802, "jsonb", "jsonb", 'U', -1, WEIR_TYPE_JSON, read_jsonb},
    {1043, "varchar", "character varying", 'S', -1, WEIR_TYPE_TEXT, read_text},
    {1042, "bpchar", "character", 'S', -1, WEIR_TYPE_TEXT, read_text},
    {19, "name", "name", 'S', -1, WEIR_TYPE_TEXT, read_text},
    {26, "oid", "oid", 'N', 4, WEIR_TYPE_BIGINT, read_oid},
    {2950, "uuid", "uuid", 'U', UUID_BYTES, WEIR_TYPE_TEXT, read_uuid},
};

const PgType *type_at(size_t index) {
    return index < COUNT_OF(TYPES) ? &TYPES[index] : NULL;
}

const PgType *type_by_oid(uint32_t oid) {
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        if (TYPES[i].oid == oid) return &TYPES[i];
    }
    return NULL;
}

const PgType *type_for(WeirType type) {
    if (type == WEIR_TYPE_TINYINT) type = WEIR_TYPE_SMALLINT;
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        if (TYPES[i].type == type) return &TYPES[i];
    }
    return &TYPES[0];
}

/* ---- Columns ---- */

bool pg_columns_add(Columns *columns, const char *name, const PgType *type, int32_t modifier) {
    PgColumn *items = reallocarray(columns->items, columns->count + 1, sizeof *items);
    TRY(items);
    columns->items = items;
    items[columns->count] = (PgColumn){strdup(name), type, modifier};
    return items[columns->count++].name != NULL;
}

int32_t type_modifier(WeirColumn column) {
    return column.type == WEIR_TYPE_DECIMAL ? (int32_t)(column.precision << 16 | column.scale) + MODIFIER_BASE : -1;
}

bool pg_columns_add_weir(Columns *columns, WeirColumn column) {
    return pg_columns_add(columns, column.name, type_for(column.type), type_modifier(column));
}

bool pg_columns_copy(Columns *to, const Columns *from) {
    pg_columns_free(to);
    for (size_t i = 0; i < from->count; i++)
        TRY(pg_columns_add(to, from->items[i].name, from->items[i].type, from->items[i].modifier));
    return true;
}

void pg_columns_free(Columns *columns) {
    for (size_t i = 0; i < columns->count; i++) free(columns->items[i].name);
    free(columns->items);
    *columns = (Columns){0};
}

/* ---- Values from the client ---- */

ValueFault values_read(Values *values, const PgType *type, bool is_binary, Message field, WeirValue *value) {
    Buffer *texts = &values->texts;
    size_t start = texts->length;
    *value = (WeirValue){WEIR_TYPE_TEXT, .integer = (int64_t)start};
    if (is_binary && type->size > 0 && message_left(&field) != (size_t)type->size) return VALUE_MALFORMED;
    bool is_in_range = (is_binary ? type->read : read_text)(&field, value, texts);
    if (!is_in_range) return VALUE_OUT_OF_RANGE;
    if (!message_is_whole(&field)) return VALUE_MALFORMED;
    if (value->type != WEIR_TYPE_TEXT) return VALUE_OK;
    if (texts->length > start && memchr(texts->bytes + start, 0, texts->length - start)) return VALUE_HAS_NUL;
    put_int(texts, 0, 1);
    return VALUE_OK;
}

bool values_finish(Values *values, WeirValue **items) {
    TRY(!values->items.has_failed && !values->texts.has_failed);
    *items = (WeirValue *)(void *)values->items.bytes;
    for (size_t i = 0; i < values->items.length / sizeof **items; i++) {
        if ((*items)[i].type == WEIR_TYPE_TEXT) (*items)[i].text = values->texts.bytes + (*items)[i].integer;
    }
    return true;
}

void values_free(Values *values) {
    buffer_free(&values->items);
    buffer_free(&values->texts);
}

/* ---- Values for the client ---- */

const char *cell_text(WeirRows *rows, size_t row, size_t column, const PgType *type, size_t *length) {
    const char *text = weir_rows_text(rows, row, column, length);
    TRY(text);
    if (type->category == 'B') *length = 1; /* t or f */
    const char *point = type->category == 'D' || type->category == 'T' ? memchr(text, '.', *length) : NULL;
    if (point && point + MICRO_DIGITS + 1 < text + *length) *length = (size_t)(point - text) + MICRO_DIGITS + 1;
    return text;
}

static void put_real(Buffer *out, double real, int size) {
    union {
        float real;
        int32_t bits;
    } single = {(float)real};
    put_int(out, size == sizeof single ? single.bits : (WeirValue){.real = real}.integer, (size_t)size);
}

static void put_interval(Buffer *out, WeirInterval interval) {
    int64_t micros = interval.nanoseconds / NANOS_PER_MICRO;
    put_int(out, micros % MICROS_PER_DAY, 8);
    put_int(out, micros / MICROS_PER_DAY, 4);
    put_int(out, interval.months, 4);
}

void put_binary_cell(Buffer *out, WeirRows *rows, size_t row, size_t column, const PgType *type) {
    int64_t integer = type->size < 0 ? 0 : weir_rows_int(rows, row, column);
    size_t length = 0;
    const char *text = type->size < 0 ? weir_rows_text(rows, row, column, &length) : NULL;
    switch (type->type) {
    case WEIR_TYPE_TEXT:
    case WEIR_TYPE_JSON: put_bytes(out, text, length); break;
    case WEIR_TYPE_DECIMAL: numeric_from_text(text, length, out); break;
    case WEIR_TYPE_REAL:
    case WEIR_TYPE_DOUBLE: put_real(out, weir_rows_double(rows, row, column), type->size); break;
    case WEIR_TYPE_DATE: put_int(out, integer - EPOCH_DAYS, 4); break;
    case WEIR_TYPE_TIME: put_int(out, integer / NANOS_PER_MICRO, 8); break;
    case WEIR_TYPE_TIMESTAMP:
        put_int(out, integer / NANOS_PER_MICRO - (integer % NANOS_PER_MICRO < 0) - EPOCH_MICROS, 8);
        break;
    case WEIR_TYPE_INTERVAL: put_interval(out, weir_rows_interval(rows, row, column)); break;
    default: put_int(out, integer, (size_t)type->size);
    }
}

void put_text_as_binary(Buffer *out, const char *text, const PgType *type) {
    if (type->size < 0) {
        put_bytes(out, text, strlen(text));
    } else if (type->read == read_float) {
        put_real(out, strtod(text, NULL), type->size);
    } else {
        put_int(out, type->oid == OID_BOOL ? *text == 't' : strtoll(text, NULL, 10), (size_t)type->size);
    }
}
