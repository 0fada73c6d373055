#include "engine/output_file.h"

#include "engine/confinement.h"
#include "engine/input/file.h"
#include "engine/statement/sinks.h"

bool open_writer(Context *cx, WeirConnection *connection, WriterSpec spec, OpenWriter *output) {
    if (spec.path) TRY(confine_path(cx, connection->database, (AstName){spec.path, spec.span}));
    const char *rejects = output == &connection->rejects ? NULL : connection->settings.rejects;
    if (rejects && spec.path && paths_meet(rejects, spec.path)) {
        FAIL_HINT(cx, WEIR_ERROR_USAGE, spec.span, "give the rejects another path",
                  "'%s' is both an output and the rejects file", spec.path);
    }
    const char *sink = spec.uses_descriptor ? NULL : served_sink_at(connection->database, spec.path);
    if (sink)
        FAIL_HINT(cx, WEIR_ERROR_QUERY, spec.span, "use another path, or drop the sink first",
                  "sink \"%s\" writes to '%s'", sink, spec.path);
    TRY(output->pool = thread_pool_new(cx, connection->settings.threads));
    spec.pool = output->pool;
    spec.cancelled = &connection->cancelled;
    output->writer = writer_open(cx, &spec);
    if (!output->writer) close_writer(output);
    return output->writer != NULL;
}

void close_writer(OpenWriter *output) {
    writer_close(MOVE(output->writer));
    thread_pool_free(MOVE(output->pool));
}
