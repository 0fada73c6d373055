#include "column/type.h"

#include <stdio.h>

TypeName type_name(Type type) {
    static const char *const names[] = {
        [TYPE_NULL] = "NULL",         [TYPE_BOOLEAN] = "BOOLEAN", [TYPE_TINYINT] = "TINYINT",
        [TYPE_SMALLINT] = "SMALLINT", [TYPE_INTEGER] = "INTEGER", [TYPE_BIGINT] = "BIGINT",
        [TYPE_REAL] = "REAL",         [TYPE_DOUBLE] = "DOUBLE",   [TYPE_TEXT] = "TEXT",
        [TYPE_DATE] = "DATE",         [TYPE_TIME] = "TIME",       [TYPE_TIMESTAMP] = "TIMESTAMP",
        [TYPE_INTERVAL] = "INTERVAL", [TYPE_JSON] = "JSON",
    };
    TypeName name;
    if (type.id == TYPE_DECIMAL) {
        (void)snprintf(name.text, sizeof name.text, "DECIMAL(%d,%d)", type.precision, type.scale);
    } else {
        (void)snprintf(name.text, sizeof name.text, "%s", names[type.id]);
    }
    return name;
}
