/* PostgreSQL's types, and values in their text and binary formats. */
#pragma once

#include "server/pg/message.h"
#include "weir.h"

enum { OID_BOOL = 16, OID_INT8 = 20, OID_TEXT = 25, OID_UNKNOWN = 705, OID_FLOAT8 = 701, OID_TIMESTAMP = 1114 };

typedef struct PgType PgType;

/* Reads a field in the binary format. A TEXT value is appended to `texts`, with no NUL. */
typedef bool ReadBinary(Message *field, WeirValue *value, Buffer *texts);

struct PgType {
    uint32_t oid;
    const char *name, *sql_name;
    char category;
    int size; /* in bytes, or -1 */
    WeirType type;
    ReadBinary *read;
};

/* NULL past the last. */
const PgType *type_at(size_t index);
/* NULL if there is none. */
const PgType *type_by_oid(uint32_t oid);
const PgType *type_for(WeirType type);
/* The precision and scale of a DECIMAL as one number, or -1. */
int32_t type_modifier(WeirColumn column);

/* A column as clients are told of it. */
typedef struct PgColumn {
    char *name;
    const PgType *type;
    int32_t modifier;
} PgColumn;

/* Starts as {0}. */
typedef struct Columns {
    PgColumn *items;
    size_t count;
} Columns;

bool pg_columns_add(Columns *columns, const char *name, const PgType *type, int32_t modifier);
bool pg_columns_add_weir(Columns *columns, WeirColumn column);
bool pg_columns_copy(Columns *to, const Columns *from);
void pg_columns_free(Columns *columns);

/* Values with their texts. Starts as {0}. */
typedef struct Values {
    Buffer items; /* of WeirValue; until values_finish, a TEXT holds its offset in `texts` */
    Buffer texts;
} Values;

typedef enum ValueFault { VALUE_OK, VALUE_MALFORMED, VALUE_OUT_OF_RANGE, VALUE_HAS_NUL } ValueFault;

/* Reads a field into `value`. `type` may be NULL for the text format. */
ValueFault values_read(Values *values, const PgType *type, bool is_binary, Message field, WeirValue *value);
/* False if memory ran out. */
bool values_finish(Values *values, WeirValue **items);
void values_free(Values *values);

/* A value in the text format, or NULL for NULL; valid as weir_rows_text is. */
const char *cell_text(WeirRows *rows, size_t row, size_t column, const PgType *type, size_t *length);
void put_binary_cell(Buffer *out, WeirRows *rows, size_t row, size_t column, const PgType *type);
/* For the catalog's types, which are text, BOOLEAN and plain numbers. */
void put_text_as_binary(Buffer *out, const char *text, const PgType *type);
