/* SQL types, and the five ways in which their values are held. Every value is 8 or 16 bytes wide,
 * so moving values takes two kernels and computing on them few more. */
#pragma once

#include <string.h>

#include "base/context.h"
#include "base/tick.h"

typedef enum TypeId {
    TYPE_NULL,    /* a bare NULL, until its use gives it a type */
    TYPE_BOOLEAN, /* 0 or 1 */
    TYPE_TINYINT,
    TYPE_SMALLINT,
    TYPE_INTEGER,
    TYPE_BIGINT,
    TYPE_REAL, /* a double that a float holds exactly */
    TYPE_DOUBLE,
    TYPE_DECIMAL, /* the value times 10^scale */
    TYPE_TEXT,    /* valid UTF-8, except in the saved state of an aggregate */
    TYPE_DATE,    /* days since 1970 */
    TYPE_TIME,    /* ticks since midnight */
    TYPE_TIMESTAMP,
    TYPE_INTERVAL,
    TYPE_JSON, /* its text */
} TypeId;

typedef struct Type {
    uint8_t id;               /* a TypeId */
    uint8_t precision, scale; /* zero except for DECIMAL */
} Type;

enum { DECIMAL_DIGITS = 38 }; /* the greatest precision */

#define TYPE(name) ((Type){.id = TYPE_##name})

typedef enum Storage { STORAGE_INT, STORAGE_DOUBLE, STORAGE_DECIMAL, STORAGE_TEXT, STORAGE_INTERVAL } Storage;

__extension__ typedef __int128 Int128;

/* Short text lies in the value itself, padded with zeros; longer text keeps its first bytes there too. */
enum { TEXT_INLINE = 12 };
typedef union Text {
    struct {
        uint32_t length;
        char bytes[TEXT_INLINE];
    };
    struct {
        uint64_t head; /* the length and the first four bytes */
        union {
            const char *pointer;
            uint64_t tail;
        };
    };
} Text;

/* One value outside a column: a constant, or a row on a slow path. */
typedef union Value {
    int64_t integer;
    double real;
    Int128 decimal;
    Text text;
    Interval interval;
} Value;

static inline Storage type_storage(Type type) {
    switch (type.id) {
    case TYPE_REAL:
    case TYPE_DOUBLE: return STORAGE_DOUBLE;
    case TYPE_DECIMAL: return STORAGE_DECIMAL;
    case TYPE_TEXT:
    case TYPE_JSON: return STORAGE_TEXT;
    case TYPE_INTERVAL: return STORAGE_INTERVAL;
    default: return STORAGE_INT;
    }
}

static inline size_t type_width(Type type) {
    return type_storage(type) <= STORAGE_DOUBLE ? 8 : 16;
}

static inline bool type_equal(Type a, Type b) {
    return a.id == b.id && a.precision == b.precision && a.scale == b.scale;
}

static inline bool type_is_integer(Type type) {
    return type.id >= TYPE_TINYINT && type.id <= TYPE_BIGINT;
}

static inline bool type_is_numeric(Type type) {
    return type.id >= TYPE_TINYINT && type.id <= TYPE_DECIMAL;
}

/* For messages: printf("%s", type_name(type).text). */
typedef struct TypeName {
    char text[20];
} TypeName;
TypeName type_name(Type type);

static inline const char *text_bytes(const Text *text) {
    return text->length <= TEXT_INLINE ? text->bytes : text->pointer;
}

/* Long text is not copied: `bytes` must outlive the result.
 * Short text is put together from overlapping little-endian loads, as a memcpy of varying length is a call. */
static inline Text text_view(const char *bytes, size_t length) {
    uint32_t first = 0, last_four;
    Text text = {.head = 0, .tail = 0};
    if (length < 4) {
        for (size_t i = 0; i < length; i++) first |= (uint32_t)(unsigned char)bytes[i] << (8 * i);
    } else {
        memcpy(&first, bytes, 4);
    }
    if (length > TEXT_INLINE) {
        text.pointer = bytes;
    } else if (length >= 8) {
        uint64_t last_eight;
        memcpy(&last_eight, bytes + length - 8, 8);
        text.tail = last_eight >> (8 * (TEXT_INLINE - length));
    } else if (length > 4) {
        memcpy(&last_four, bytes + length - 4, 4);
        text.tail = last_four >> (8 * (8 - length));
    }
    text.head = (uint32_t)length | (uint64_t)first << 32;
    return text;
}

/* These two are for long text, most of which is too short to be worth a call. */
static inline bool long_bytes_equal(const char *a, const char *b, size_t length) {
    if (length > 16) return memcmp(a, b, length) == 0;
    uint64_t words[4];
    memcpy(&words[0], a, 8);
    memcpy(&words[1], b, 8);
    memcpy(&words[2], a + length - 8, 8);
    memcpy(&words[3], b + length - 8, 8);
    return !((words[0] ^ words[1]) | (words[2] ^ words[3]));
}

static inline char *long_bytes_copy(char *to, const char *from, size_t length) {
    if (length > 16) return memcpy(to, from, length);
    memcpy(to + length - 8, from + length - 8, 8);
    return memcpy(to, from, 8);
}

static inline bool text_equal(const Text *a, const Text *b) {
    if (a->head != b->head) return false;
    return a->tail == b->tail || (a->length > TEXT_INLINE && long_bytes_equal(a->pointer, b->pointer, a->length));
}

/* Bytewise, which for UTF-8 is by code point. */
static inline int text_compare(const Text *a, const Text *b) {
    int order = memcmp(text_bytes(a), text_bytes(b), MIN(a->length, b->length));
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

/* As in PostgreSQL, NaN equals itself and is greater than every number. */
static inline int double_compare(double a, double b) {
    if (a < b) return -1;
    if (a > b) return 1;
    return (a != a) - (b != b);
}

static inline Int128 interval_length(Interval interval) {
    return (Int128)interval.months * 30 * TICKS_PER_DAY + interval.ticks;
}
