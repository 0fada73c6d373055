/* weir.h for Python, with capsules as handles. The classes that users see are in python/weir/.
 *
 * No call that may wait for a connection is made with the GIL held: whoever has the connection may need the GIL,
 * to check for Ctrl-C or to release an Arrow array that Python owns. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "weir.h"

/* ---- Errors and signals ---- */

static PyObject *raise_error(const WeirError *error) {
    if (Py_MakePendingCalls() < 0) return NULL; /* the KeyboardInterrupt behind a cancellation */
    PyObject *errors = PyImport_ImportModule("weir._errors");
    if (!errors) return NULL;
    Py_XDECREF(PyObject_CallMethod(errors, "raise_error", "iyyyII", (int)error->status, error->text, error->message,
                                   error->hint, error->line, error->column));
    Py_DECREF(errors);
    return NULL;
}

/* Runs `call`, which may use `error`, without the GIL, and leaves the function with an exception if it fails. */
#define CALL(call)                                                                                                     \
    do {                                                                                                               \
        WeirError error;                                                                                               \
        PyThreadState *thread = PyEval_SaveThread();                                                                   \
        WeirStatus status = (call);                                                                                    \
        PyEval_RestoreThread(thread);                                                                                  \
        if (status) return raise_error(&error);                                                                        \
    } while (0)

/* For code that other libraries call, with or without the GIL. */
#define WITHOUT_GIL(statement)                                                                                         \
    do {                                                                                                               \
        PyThreadState *thread = Py_IsInitialized() && PyGILState_Check() ? PyEval_SaveThread() : NULL;                 \
        statement;                                                                                                     \
        if (thread) PyEval_RestoreThread(thread);                                                                      \
    } while (0)

static int raise_pending(void *exception) {
    PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_DECREF(exception);
    return -1;
}

/* The exception is raised later, because the caller may be another library's reader, which would replace it. */
static bool check_signals(void *main_thread, const WeirProgress *progress) {
    (void)progress;
    if (PyThread_get_thread_ident() != (uintptr_t)main_thread) return true;
    PyGILState_STATE gil = PyGILState_Ensure();
    bool goes_on = PyErr_CheckSignals() == 0;
    if (!goes_on) {
        PyObject *type, *exception, *traceback;
        PyErr_Fetch(&type, &exception, &traceback);
        PyErr_NormalizeException(&type, &exception, &traceback);
        if (Py_AddPendingCall(raise_pending, exception) < 0) Py_DECREF(exception);
        Py_XDECREF(type);
        Py_XDECREF(traceback);
    }
    PyGILState_Release(gil);
    return goes_on;
}

/* ---- Handles ---- */

/* Defines wrap_KIND, which takes ownership, and as_KIND, a converter for "O&". */
#define HANDLE(kind, name, destroy)                                                                                    \
    static void drop_##kind(PyObject *capsule) {                                                                       \
        void *handle = PyCapsule_GetPointer(capsule, name);                                                            \
        WITHOUT_GIL(destroy(handle));                                                                                  \
    }                                                                                                                  \
    static PyObject *wrap_##kind(void *handle) {                                                                       \
        PyObject *capsule = handle ? PyCapsule_New(handle, name, drop_##kind) : PyErr_NoMemory();                      \
        if (handle && !capsule) WITHOUT_GIL(destroy(handle));                                                          \
        return capsule;                                                                                                \
    }                                                                                                                  \
    static int as_##kind(PyObject *capsule, void **handle) {                                                           \
        return (*handle = PyCapsule_GetPointer(capsule, name)) != NULL;                                                \
    }

#define ARROW_HANDLE(kind, name, Struct)                                                                               \
    static void free_##kind(struct Struct *handle) {                                                                   \
        if (handle->release) handle->release(handle);                                                                  \
        free(handle);                                                                                                  \
    }                                                                                                                  \
    HANDLE(kind, name, free_##kind)                                                                                    \
    /* Moves `*from` into a capsule. */                                                                                \
    static PyObject *export_##kind(struct Struct *from) {                                                              \
        struct Struct *handle = malloc(sizeof *handle);                                                                \
        if (handle) *handle = *from;                                                                                   \
        if (!handle) from->release(from);                                                                              \
        return wrap_##kind(handle);                                                                                    \
    }

HANDLE(connection, "weir_connection", weir_disconnect)
HANDLE(script, "weir_script", weir_script_free)
HANDLE(statement, "weir_statement", weir_statement_free)
HANDLE(query, "weir_query", weir_query_free)
HANDLE(task, "weir_task", weir_task_free)
HANDLE(result, "weir_result", weir_result_free)
ARROW_HANDLE(schema, "arrow_schema", ArrowSchema)
ARROW_HANDLE(array, "arrow_array", ArrowArray)
ARROW_HANDLE(stream, "arrow_array_stream", ArrowArrayStream)

/* Declares a function of the module, and parses its arguments. */
#define FUNCTION(name) static PyObject *native_##name(PyObject *Py_UNUSED(module), PyObject *arguments)
#define PARSE(...)                                                                                                     \
    if (!PyArg_ParseTuple(arguments, __VA_ARGS__)) return NULL

/* Takes over the item, which may be NULL after a failure. */
static void append(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) < 0) Py_CLEAR(*list);
    Py_XDECREF(item);
}

/* ---- Connections ---- */

FUNCTION(connect) {
    const char *directory;
    unsigned long main_thread;
    PARSE("zk", &directory, &main_thread);
    WeirConnection *connection;
    CALL(weir_connect(directory, &connection, &error));
    weir_on_progress(connection, check_signals, (void *)main_thread); // NOLINT(performance-no-int-to-ptr)
    return wrap_connection(connection);
}

FUNCTION(set) {
    WeirConnection *connection;
    const char *name, *value;
    PARSE("O&ss", as_connection, &connection, &name, &value);
    CALL(weir_set(connection, name, value, &error));
    Py_RETURN_NONE;
}

FUNCTION(stop_writing) {
    WeirConnection *connection;
    PARSE("O&", as_connection, &connection);
    CALL(weir_stop_writing(connection, &error));
    Py_RETURN_NONE;
}

FUNCTION(cancel) {
    WeirConnection *connection;
    int is_cancelled;
    PARSE("O&p", as_connection, &connection, &is_cancelled);
    is_cancelled ? weir_cancel(connection) : weir_resume(connection);
    Py_RETURN_NONE;
}

FUNCTION(reject_count) {
    WeirConnection *connection;
    PARSE("O&", as_connection, &connection);
    uint64_t count;
    WITHOUT_GIL(count = weir_reject_count(connection));
    return PyLong_FromUnsignedLongLong(count);
}

FUNCTION(add_stream) {
    WeirConnection *connection;
    struct ArrowArrayStream *stream;
    const char *name, *event_time, *until;
    PARSE("O&sO&zz", as_connection, &connection, &name, as_stream, &stream, &event_time, &until);
    CALL(weir_arrow_stream(connection, name, stream, event_time, until, &error));
    Py_RETURN_NONE;
}

FUNCTION(add_table) {
    WeirConnection *connection;
    struct ArrowArrayStream *stream;
    const char *name;
    PARSE("O&sO&", as_connection, &connection, &name, as_stream, &stream);
    CALL(weir_arrow_table(connection, name, stream, &error));
    Py_RETURN_NONE;
}

FUNCTION(push) {
    WeirConnection *connection;
    struct ArrowSchema *schema;
    struct ArrowArray *array;
    const char *name;
    PARSE("O&sO&O&", as_connection, &connection, &name, as_schema, &schema, as_array, &array);
    CALL(weir_push_arrow(connection, name, schema, array, &error));
    Py_RETURN_NONE;
}

FUNCTION(advance) {
    WeirConnection *connection;
    const char *name;
    long long time;
    PARSE("O&sL", as_connection, &connection, &name, &time);
    CALL(weir_advance(connection, name, time, &error));
    Py_RETURN_NONE;
}

FUNCTION(end) {
    WeirConnection *connection;
    const char *name;
    PARSE("O&s", as_connection, &connection, &name);
    CALL(weir_end(connection, name, &error));
    Py_RETURN_NONE;
}

FUNCTION(poll) {
    WeirConnection *connection;
    PARSE("O&", as_connection, &connection);
    CALL(weir_poll(connection, 0, &error));
    Py_RETURN_NONE;
}

/* ---- Scripts and queries ---- */

FUNCTION(script) {
    WeirConnection *connection;
    const char *sql;
    Py_ssize_t length;
    PARSE("O&s#", as_connection, &connection, &sql, &length);
    WeirScript *script;
    CALL(weir_script_new(connection, NULL, sql, length, 0, &script, &error));
    return wrap_script(script);
}

FUNCTION(next_query) {
    WeirScript *script;
    PARSE("O&", as_script, &script);
    WeirQuery *query;
    CALL(weir_script_next(script, &query, &error));
    return query ? wrap_query(query) : Py_NewRef(Py_None);
}

FUNCTION(statement) {
    WeirConnection *connection;
    const char *sql;
    Py_ssize_t length;
    PARSE("O&s#", as_connection, &connection, &sql, &length);
    WeirStatement *statement;
    CALL(weir_statement_new(connection, sql, length, &statement, &error));
    return wrap_statement(statement);
}

static PyObject *run_with(WeirStatement *statement, PyObject *parameters, WeirValue *values) {
    size_t count = PyTuple_GET_SIZE(parameters);
    for (size_t i = 0; i < count; i++) {
        int type;
        values[i].type = WEIR_TYPE_TEXT;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(parameters, i), "iz", &type, &values[i].text)) return NULL;
        if (i < weir_statement_parameter_count(statement)) weir_statement_set_parameter_type(statement, i, type);
    }
    uint64_t rows;
    WeirQuery *query;
    CALL(weir_statement_run(statement, values, count, &rows, &query, &error));
    return query ? wrap_query(query) : Py_NewRef(Py_None);
}

FUNCTION(run_statement) {
    WeirStatement *statement;
    PyObject *parameters;
    PARSE("O&O!", as_statement, &statement, &PyTuple_Type, &parameters);
    WeirValue *values = PyMem_Calloc(PyTuple_GET_SIZE(parameters), sizeof *values);
    PyObject *query = values ? run_with(statement, parameters, values) : PyErr_NoMemory();
    PyMem_Free(values);
    return query;
}

FUNCTION(traits) {
    WeirQuery *query;
    PARSE("O&", as_query, &query);
    bool is_live;
    WITHOUT_GIL(is_live = weir_query_is_live(query));
    return Py_BuildValue("NN", PyBool_FromLong(is_live), PyBool_FromLong(weir_query_is_text(query)));
}

FUNCTION(run) {
    WeirQuery *query;
    PARSE("O&", as_query, &query);
    WeirResult *result;
    CALL(weir_query_run(query, &result, &error));
    return wrap_result(result);
}

static WeirStatus write_file(WeirConnection *connection, WeirResult *result, const char *path, const char *format,
                             WeirError *error) {
    WeirWriter *writer;
    WeirStatus status = weir_writer_to_path(connection, path, format, &writer, error);
    if (!status) status = weir_writer_write(writer, result, error);
    if (!status) status = weir_writer_commit(writer, error);
    weir_writer_free(writer);
    return status;
}

FUNCTION(write) {
    WeirConnection *connection;
    WeirResult *result;
    const char *path, *format;
    PARSE("O&O&yz", as_connection, &connection, as_result, &result, &path, &format);
    CALL(write_file(connection, result, path, format, &error));
    Py_RETURN_NONE;
}

/* ---- Results ---- */

FUNCTION(columns) {
    WeirResult *result;
    PARSE("O&", as_result, &result);
    PyObject *columns = PyList_New(0);
    for (size_t i = 0; columns && i < weir_result_column_count(result); i++) {
        append(&columns,
               Py_BuildValue("ss", weir_result_column_name(result, i), weir_result_column_type_name(result, i)));
    }
    return columns;
}

FUNCTION(is_done) {
    WeirResult *result;
    PARSE("O&", as_result, &result);
    return PyBool_FromLong(weir_result_is_done(result));
}

FUNCTION(next_batch) {
    WeirResult *result;
    PARSE("O&", as_result, &result);
    WeirRows *rows;
    CALL(weir_result_next(result, 0, &rows, &error));
    if (!rows) Py_RETURN_NONE;
    struct ArrowSchema schema;
    struct ArrowArray array;
    CALL(weir_rows_to_arrow(rows, &schema, &array, &error));
    return Py_BuildValue("NN", export_schema(&schema), export_array(&array));
}

FUNCTION(next_cells) {
    WeirResult *result;
    Py_ssize_t limit;
    PARSE("O&n", as_result, &result, &limit);
    WeirRows *rows;
    CALL(weir_result_next(result, WEIR_FOREVER, &rows, &error));
    size_t width = weir_result_column_count(result), count = rows ? Py_MIN(weir_rows_count(rows), (size_t)limit) : 0;
    PyObject *cells = PyList_New(0);
    for (size_t i = 0; cells && i < count * width; i++) {
        size_t length = 0;
        const char *text;
        WITHOUT_GIL(text = weir_rows_text(rows, i / width, i % width, &length));
        append(&cells, Py_BuildValue("z#", text, (Py_ssize_t)length));
    }
    return cells;
}

/* ---- Arrow streams ----
 *
 * Python is handed a proxy of the library's stream, which lets go of the GIL where a reader has not. */

static int proxy_schema(struct ArrowArrayStream *proxy, struct ArrowSchema *schema) {
    struct ArrowArrayStream *stream = proxy->private_data;
    int code;
    WITHOUT_GIL(code = stream->get_schema(stream, schema));
    return code;
}

static int proxy_next(struct ArrowArrayStream *proxy, struct ArrowArray *array) {
    struct ArrowArrayStream *stream = proxy->private_data;
    int code;
    WITHOUT_GIL(code = stream->get_next(stream, array));
    return code;
}

static const char *proxy_error(struct ArrowArrayStream *proxy) {
    struct ArrowArrayStream *stream = proxy->private_data;
    return stream->get_last_error(stream);
}

static void release_borrowed(struct ArrowArrayStream *proxy) {
    proxy->release = NULL;
}

static void release_owned(struct ArrowArrayStream *proxy) {
    WITHOUT_GIL(free_stream(proxy->private_data));
    proxy->release = NULL;
}

static PyObject *export_proxy(struct ArrowArrayStream *stream, void (*release)(struct ArrowArrayStream *)) {
    return export_stream(&(struct ArrowArrayStream){proxy_schema, proxy_next, proxy_error, release, stream});
}

static PyObject *stream_of(WeirResult *result) {
    struct ArrowArrayStream stream, *owned;
    CALL(weir_result_to_arrow(result, &stream, &error));
    if (!(owned = malloc(sizeof *owned))) {
        WITHOUT_GIL(stream.release(&stream));
        return PyErr_NoMemory();
    }
    *owned = stream;
    return export_proxy(owned, release_owned);
}

FUNCTION(stream) {
    WeirQuery *query;
    PARSE("O&", as_query, &query);
    WeirResult *result;
    CALL(weir_query_run(query, &result, &error));
    return stream_of(result);
}

FUNCTION(borrow) {
    struct ArrowArrayStream *proxy;
    PARSE("O&", as_stream, &proxy);
    return export_proxy(proxy->private_data, release_borrowed);
}

FUNCTION(check_stream) {
    struct ArrowArrayStream *proxy;
    PARSE("O&", as_stream, &proxy);
    const WeirError *error = weir_arrow_error(proxy->private_data);
    return error ? raise_error(error) : Py_NewRef(Py_None);
}

/* ---- Several machines ---- */

FUNCTION(commands) {
    WeirConnection *connection;
    const char *sql;
    Py_ssize_t length;
    PARSE("O&s#", as_connection, &connection, &sql, &length);
    WeirScript *script;
    CALL(weir_script_new(connection, NULL, sql, length, WEIR_SCRIPT_CHECK, &script, &error));
    PyObject *commands = PyList_New(0);
    WeirError error;
    WeirStatus status = WEIR_OK;
    for (WeirStep step; commands; append(&commands, PyUnicode_FromString(step.command))) {
        WITHOUT_GIL(status = weir_script_step(script, &step, &error));
        if (status || !step.command) break;
    }
    WITHOUT_GIL(weir_script_free(script));
    if (status) Py_CLEAR(commands);
    return status ? raise_error(&error) : commands;
}

static PyObject *describe_input(const WeirSplitInput *input, size_t key_count) {
    PyObject *keys = PyList_New(0);
    for (size_t k = 0; keys && input->role == WEIR_SPLIT_BY_KEY && k < key_count; k++)
        append(&keys, PyUnicode_FromString(input->keys[k]));
    return Py_BuildValue("siN", input->name, (int)input->role, keys);
}

static PyObject *describe_stage(const WeirStage *stage) {
    return Py_BuildValue("szy#nNN", stage->text, stage->source, stage->reads ? (const char *)stage->reads : "",
                         (Py_ssize_t)stage->column_count, (Py_ssize_t)stage->reader, PyBool_FromLong(stage->is_single),
                         PyBool_FromLong(stage->is_broadcast));
}

FUNCTION(split) {
    WeirQuery *query;
    PARSE("O&", as_query, &query);
    const WeirSplit *split;
    CALL(weir_query_split(query, &split, &error));
    PyObject *inputs = PyList_New(0), *stages = PyList_New(0);
    for (size_t i = 0; inputs && i < split->input_count; i++)
        append(&inputs, describe_input(&split->inputs[i], split->key_count));
    for (size_t i = 0; inputs && stages && i < split->stage_count; i++)
        append(&stages, describe_stage(&split->stages[i]));
    return Py_BuildValue("zNNNL", split->reason, inputs, PyBool_FromLong(split->reads_horizon), stages,
                         (long long)split->now);
}

FUNCTION(set_horizon) {
    WeirQuery *query;
    long long first, last;
    PARSE("O&LL", as_query, &query, &first, &last);
    CALL(weir_query_set_horizon(query, first, last, &error));
    Py_RETURN_NONE;
}

FUNCTION(task) {
    WeirQuery *query;
    Py_ssize_t stage, parts, number;
    long long now;
    PARSE("O&nnnL", as_query, &query, &stage, &parts, &number, &now);
    WeirTask *task;
    CALL(weir_task_new(query, &(WeirTaskSpec){stage, parts, number, now}, &task, &error));
    return wrap_task(task);
}

static PyObject *add_bytes(WeirTask *task, const Py_buffer *block) {
    CALL(weir_task_add(task, block->buf, block->len, &error));
    Py_RETURN_NONE;
}

FUNCTION(add_block) {
    WeirTask *task;
    Py_buffer block;
    PARSE("O&y*", as_task, &task, &block);
    PyObject *outcome = add_bytes(task, &block);
    PyBuffer_Release(&block);
    return outcome;
}

FUNCTION(next_block) {
    WeirTask *task;
    PARSE("O&", as_task, &task);
    WeirBlock block;
    CALL(weir_task_next(task, &block, &error));
    return block.bytes ? Py_BuildValue("ny#", (Py_ssize_t)block.part, block.bytes, (Py_ssize_t)block.size)
                       : Py_NewRef(Py_None);
}

FUNCTION(task_stream) {
    WeirTask *task;
    PARSE("O&", as_task, &task);
    WeirResult *result;
    CALL(weir_task_result(task, &result, &error));
    return stream_of(result);
}

/* ---- The module, which python/weir/_native.pyi describes ---- */

#define METHOD(name)                                                                                                   \
    { #name, native_##name, METH_VARARGS, NULL }

static PyMethodDef methods[] = {
    METHOD(connect),      METHOD(set),          METHOD(stop_writing),
    METHOD(cancel),       METHOD(reject_count), METHOD(add_stream),
    METHOD(add_table),    METHOD(push),         METHOD(advance),
    METHOD(end),          METHOD(poll),         METHOD(script),
    METHOD(next_query),   METHOD(statement),    METHOD(run_statement),
    METHOD(traits),       METHOD(run),          METHOD(write),
    METHOD(columns),      METHOD(is_done),      METHOD(next_batch),
    METHOD(next_cells),   METHOD(stream),       METHOD(borrow),
    METHOD(check_stream), METHOD(commands),     METHOD(split),
    METHOD(set_horizon),  METHOD(task),         METHOD(add_block),
    METHOD(next_block),   METHOD(task_stream),  {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "weir._native", .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "version", weir_version()) < 0) Py_CLEAR(module);
    return module;
}
