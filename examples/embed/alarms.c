/* Pushes meter readings into Weir, and prints each minute in which a meter's average was too high.
 *
 *   cc alarms.c $(pkg-config --cflags --libs weir) -o alarms && ./alarms */
#include <stdio.h>

#include <weir.h>

#define SECOND INT64_C(1000000000)
#define TEN_O_CLOCK (INT64_C(1767261600) * SECOND) /* on 2026-01-01 */

static const char sql[] = "CREATE STREAM readings (ts TIMESTAMP, meter TEXT, usage DOUBLE) LATENESS 10 SECONDS;"
                          "SELECT meter, avg(usage) AS mean FROM readings [TUMBLE 1 MINUTE]"
                          "GROUP BY meter HAVING avg(usage) > 5";

static const struct {
    int second;
    const char *meter;
    double usage;
} readings[] = {
    {5, "kitchen", 7}, {20, "garage", 1}, {62, "garage", 9}, {55, "kitchen", 8}, {75, "kitchen", 2},
};

static bool print_rows(void *user, WeirRows *rows) {
    (void)user;
    for (size_t row = 0; rows && row < weir_rows_count(rows); row++) {
        for (size_t column = 0; column < weir_rows_column_count(rows); column++) {
            size_t length;
            const char *text = weir_rows_text(rows, row, column, &length);
            printf("%s%.*s", column ? "  " : "", (int)length, text ? text : "");
        }
        putchar('\n');
    }
    return true;
}

static WeirStatus push_readings(WeirConnection *connection, WeirError *error) {
    for (size_t i = 0; i < sizeof readings / sizeof *readings; i++) {
        WeirValue row[] = {
            {.type = WEIR_TYPE_TIMESTAMP, .integer = TEN_O_CLOCK + readings[i].second * SECOND},
            {.type = WEIR_TYPE_TEXT, .text = readings[i].meter},
            {.type = WEIR_TYPE_DOUBLE, .real = readings[i].usage},
        };
        WeirStatus status = weir_push_rows(connection, "readings", row, 1, 3, error);
        if (status) return status;
    }
    return weir_end(connection, "readings", error);
}

int main(void) {
    WeirConnection *connection = NULL;
    WeirQuery *query = NULL;
    WeirResult *result = NULL;
    WeirError error;
    bool failed = weir_connect(NULL, &connection, &error) || weir_prepare(connection, sql, &query, &error) ||
                  weir_query_run(query, &result, &error) || weir_result_subscribe(result, print_rows, NULL, &error) ||
                  push_readings(connection, &error);
    if (failed) (void)fputs(error.text, stderr);
    weir_result_free(result);
    weir_query_free(query);
    weir_disconnect(connection);
    return failed;
}
