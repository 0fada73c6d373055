#include "engine/service/service.h"

static bool refuse(Context *cx) {
    FAIL(cx, WEIR_ERROR_USAGE, "the database is not being served");
}

bool service_admit(Context *cx, WeirConnection *connection, const Relation *stream, const Batch *rows) {
    (void)connection, (void)stream, (void)rows;
    return refuse(cx);
}

bool service_is_congested(const Service *service, const Relation *stream) {
    (void)service, (void)stream;
    return true;
}

size_t service_waiting(const Service *service, const Relation *stream) {
    (void)service, (void)stream;
    return 0;
}

bool service_check_key(Context *cx, WeirConnection *connection, const Relation *stream, const char *text,
                       const Batch *rows, PushKey *key, bool *is_repeat) {
    (void)connection, (void)stream, (void)text, (void)rows, (void)key, (void)is_repeat;
    return refuse(cx);
}

bool service_step(Context *cx, WeirConnection *connection, Relation *stream, const Step *step) {
    (void)connection, (void)stream, (void)step;
    return refuse(cx);
}
