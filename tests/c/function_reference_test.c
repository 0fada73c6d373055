/* docs/functions.md says what the table of functions says. A failure prints the table that the page should have. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>

#include "expr/aggregate.h"
#include "expr/function.h"

static char page[1 << 17];

static int read_page(void **state) {
    (void)state;
    char path[4096];
    (void)snprintf(path, sizeof path, "%.*s/../../docs/functions.md", (int)(strrchr(__FILE__, '/') - __FILE__),
                   __FILE__);
    FILE *file = fopen(path, "r");
    if (!file) return -1;
    size_t length = fread(page, 1, sizeof page - 1, file);
    return fclose(file) == 0 && length > 0 ? 0 : -1;
}

static bool append_signature(Context *cx, const Function *function, Bytes *table) {
    AUTO_VEC Bytes written = {0};
    TRY(function_print_signature(cx, function, &written) && vec_push(cx, table, '`'));
    FOR_EACH (byte, written) TRY(bytes_printf(cx, table, "%s%c", *byte == '|' ? "\\" : "", *byte));
    return bytes_printf(cx, table, "` → %s", strstr(function->signature, "-> ") + 3);
}

static bool append_row(Context *cx, const Function *first, Bytes *table) {
    for (const Function *function = first; function == first || (function->name && !function->description);
         function++) {
        TRY(bytes_printf(cx, table, function == first ? "| " : "<br>") && append_signature(cx, function, table));
    }
    TRY(bytes_printf(cx, table, " | %s", first->description));
    size_t count = 0;
    for (const char *alias; (alias = function_alias(first->name, count)); count++) {
        TRY(bytes_printf(cx, table, "%s`%s`", count ? ", " : " Also ", alias));
    }
    return bytes_printf(cx, table, "%s |\n", count ? "." : "");
}

static void each_group_has_its_table(void **state) {
    (void)state;
    Context cx = {.memory = memory_new(SIZE_MAX)};
    size_t stale = 0;
    for (size_t i = 0; function_group_at(i); i++) {
        const FunctionGroup *group = function_group_at(i);
        AUTO_VEC Bytes table = {0};
        assert_true(bytes_printf(&cx, &table, "## %s\n\n| written | gives |\n|---|---|\n", group->title));
        for (const Function *function = group->functions; function->name; function++) {
            if (function->description && function->description[0]) assert_true(append_row(&cx, function, &table));
        }
        assert_true(bytes_printf(&cx, &table, "\n"));
        if (!strstr(page, table.items)) stale += fputs(table.items, stdout) >= 0;
    }
    memory_release(cx.memory);
    assert_int_equal(stale, 0);
}

static void each_aggregate_is_listed(void **state) {
    (void)state;
    for (size_t i = 0; aggregate_name_at(i); i++) {
        char written[64];
        (void)snprintf(written, sizeof written, "`%s(", aggregate_name_at(i));
        if (!strstr(page, written)) fail_msg("%s is missing", aggregate_name_at(i));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_group_has_its_table),
                                       cmocka_unit_test(each_aggregate_is_listed)};
    return cmocka_run_group_tests(tests, read_page, NULL);
}
