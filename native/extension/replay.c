/* _native.Replay: a replay's client. Long work runs Python's signal handlers and reports progress;
 * an exception from either stops it. Other threads run only while it waits for the replay. */
#include "extension/extension.h"

#include "control/indexing.h"
#include "stacks/names/module_names.h"
#include "stacks/names/symbolizer.h"
#include "support/memory.h"

struct replay_object {
    PyObject base;
    PyObject *log;
    PyObject *answerer;     /* Of the attached analyses, or NULL. */
    PyObject *debug_reader; /* Stands in for the debug files of this machine; or NULL. */
    struct client *client;  /* NULL once closed, and while a call has it. */
    PyObject *index_writer;
    struct indexing *indexing; /* With that. */
};

/* One call's use of a client, which the Python code that runs meanwhile cannot reach. */
struct work {
    struct replay_object *replay;
    PyObject *log;
    struct client *client;
    struct client_monitor monitor;
    PyObject *progress;
    PyThreadState *waiting_thread;
};

static bool should_stop(void *context, uint64_t time)
{
    return python_interrupts(((struct work *)context)->progress, time);
}

static void on_waiting(void *context, bool is_waiting)
{
    struct work *work = context;
    if (is_waiting)
        work->waiting_thread = PyEval_SaveThread();
    else
        PyEval_RestoreThread(work->waiting_thread);
}

static bool await_log(void *context)
{
    return await_growth(((struct work *)context)->log);
}

static void *read_own_debug_file(PyObject *log, const struct module_identity *module,
                                 bool wants_symbols, size_t *size)
{
    struct symbolizer *symbolizer = symbolizer_of(log);
    struct module_names *names =
        symbolizer_module_names(symbolizer, symbolizer_module(symbolizer, module));
    if (!names || module_debug_file(names) == module_file(names))
        return NULL;
    if (wants_symbols)
        return symbols_encode(module_debug_file(names), size);
    const Elf_Data *section = module_separate_debug_frame(names);
    *size = section ? section->d_size : 0;
    return section ? memcpy(allocate(*size + 1), section->d_buf, *size) : NULL;
}

/* Gives up the reference to the result of a call. The copy is to be freed, or NULL on failure. */
static char *take_bytes(PyObject *result, size_t *size)
{
    char *bytes = result ? PyBytes_AsString(result) : NULL;
    if (bytes) {
        *size = PyBytes_Size(result);
        bytes = memcpy(allocate(*size + 1), bytes, *size);
    }
    Py_XDECREF(result);
    return bytes;
}

static void *read_debug_file(void *context, const struct module_identity *module,
                             bool wants_symbols, size_t *size)
{
    struct replay_object *replay = ((struct work *)context)->replay;
    if (!replay->debug_reader)
        return read_own_debug_file(replay->log, module, wants_symbols, size);
    if (PyErr_Occurred())
        return NULL;
    return take_bytes(PyObject_CallFunction(replay->debug_reader, "Iyii", module->blob,
                                            module->path, module->is_program, wants_symbols),
                      size);
}

static PyObject *replay_object_take_debug_files_from(struct replay_object *self, PyObject *reader)
{
    Py_INCREF(reader);
    Py_XDECREF(TAKE(self->debug_reader, reader));
    Py_RETURN_NONE;
}

static PyObject *debug_file_answer(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *log;
    struct module_identity identity;
    int is_program, wants_symbols;
    if (!PyArg_ParseTuple(arguments, "(OIyp)p", &log, &identity.blob, &identity.path, &is_program,
                          &wants_symbols) ||
        !log_of(log))
        return NULL;
    identity.is_program = is_program;
    size_t size = 0;
    AUTO_FREE char *bytes = read_own_debug_file(log, &identity, wants_symbols, &size);
    return PyErr_Occurred() ? NULL : PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size);
}

static bool begin_work(struct work *work, struct replay_object *replay)
{
    if (!replay->client) {
        PyErr_SetString(PyExc_ValueError, "the replay is closed or busy");
        return false;
    }
    work->replay = replay;
    work->log = replay->log;
    work->client = replay->client;
    replay->client = NULL;
    work->monitor =
        (struct client_monitor){should_stop, work, on_waiting, read_debug_file, await_log};
    return true;
}

static PyObject *end_work(struct work *work, struct error *error)
{
    work->replay->client = work->client;
    return none_or_raise(error);
}

/* Takes the client over, which is NULL if there is an error. */
static PyObject *wrap(PyTypeObject *type, PyObject *log, struct client *client, struct error *error)
{
    if (error)
        return raise_error(error);
    struct replay_object *self = PyErr_Occurred() ? NULL : new_instance(type);
    Py_INCREF(log);
    self->log = log;
    self->client = client;
    return &self->base;
}

static PyObject *replay_object_new(PyTypeObject *type, PyObject *arguments,
                                   PyObject *Py_UNUSED(keywords))
{
    PyObject *log;
    uint32_t process;
    uint64_t at = 0;
    struct work work = {.monitor = {should_stop, .context = &work, .on_waiting = on_waiting,
                                    .await_log = await_log}};
    if (!PyArg_ParseTuple(arguments, "OIO|K", &log, &process, &work.progress, &at) || !log_of(log))
        return NULL;
    work.log = log;
    struct error *error = client_start(launcher_of(log), process, at, &work.monitor, &work.client);
    return wrap(type, log, work.client, error);
}

static void replay_object_free(struct replay_object *self)
{
    client_close(self->client);
    indexing_free(self->indexing);
    Py_XDECREF(self->index_writer);
    Py_XDECREF(self->answerer);
    Py_XDECREF(self->debug_reader);
    Py_DECREF(self->log);
    free_instance(&self->base);
}

static PyObject *replay_object_close(struct replay_object *self, PyObject *Py_UNUSED(none))
{
    client_close(self->client);
    self->client = NULL;
    Py_RETURN_NONE;
}

static PyObject *replay_object_fork(struct replay_object *self, PyObject *Py_UNUSED(none))
{
    struct work work = {0};
    if (!begin_work(&work, self))
        return NULL;
    struct client *copy = NULL;
    struct error *error = client_fork(work.client, &copy);
    self->client = work.client;
    PyObject *result = wrap(Py_TYPE(&self->base), self->log, copy, error);
    if (result) {
        Py_XINCREF(self->answerer);
        ((struct replay_object *)result)->answerer = self->answerer;
        Py_XINCREF(self->debug_reader);
        ((struct replay_object *)result)->debug_reader = self->debug_reader;
    }
    return result;
}

static PyObject *replay_object_renew(struct replay_object *self, PyObject *Py_UNUSED(none))
{
    return PyBool_FromLong(self->client && client_renew(self->client));
}

static PyObject *replay_object_begin_again(struct replay_object *self, PyObject *arguments)
{
    struct work work = {0};
    uint32_t process;
    if (!PyArg_ParseTuple(arguments, "IO", &process, &work.progress) || !begin_work(&work, self))
        return NULL;
    return end_work(&work, client_begin_again(work.client, process, &work.monitor));
}

static PyObject *replay_object_checked_time(struct replay_object *self, PyObject *Py_UNUSED(none))
{
    struct work work = {0};
    if (!begin_work(&work, self))
        return NULL;
    self->client = work.client;
    return PyLong_FromUnsignedLongLong(client_checked_time(work.client));
}

static PyObject *replay_object_time(struct replay_object *self, PyObject *Py_UNUSED(none))
{
    struct work work = {0};
    if (!begin_work(&work, self))
        return NULL;
    self->client = work.client;
    return PyLong_FromUnsignedLongLong(client_state(work.client)->position.time);
}

static PyObject *replay_object_enter_child(struct replay_object *self, PyObject *arguments)
{
    struct work work = {0};
    uint32_t process;
    if (!PyArg_ParseTuple(arguments, "IO", &process, &work.progress) || !begin_work(&work, self))
        return NULL;
    return end_work(&work, client_enter_child(work.client, process, &work.monitor));
}

static PyObject *replay_object_run_to(struct replay_object *self, PyObject *arguments)
{
    struct work work = {0};
    struct position target = {0};
    if (!PyArg_ParseTuple(arguments, "KO", &target.time, &work.progress) ||
        !begin_work(&work, self))
        return NULL;
    enum replay_stop stop;
    return end_work(&work, client_run_to(work.client, target, &work.monitor, &stop));
}

static struct error *on_question(void *answerer, uint32_t process, const void *question,
                                 size_t size, char **answer, size_t *answer_size)
{
    PyObject *result = PyErr_Occurred() ? NULL
                                        : PyObject_CallFunction(answerer, "Iy#", process, question,
                                                                (Py_ssize_t)size);
    *answer = take_bytes(result, answer_size);
    return *answer ? NULL : error_interrupted();
}

static PyObject *replay_object_attach(struct replay_object *self, PyObject *arguments)
{
    struct work work = {0};
    const struct contract *contract;
    const char *options;
    Py_ssize_t size;
    PyObject *answerer;
    if (!PyArg_ParseTuple(arguments, "O&y#O", contract_named, &contract, &options, &size,
                          &answerer) ||
        !begin_work(&work, self))
        return NULL;
    struct error *error =
        client_attach(work.client, contract - contracts, options, size,
                      (struct client_answerer){on_question, answerer}, &work.monitor);
    Py_INCREF(answerer);
    Py_XDECREF(TAKE(self->answerer, answerer));
    return end_work(&work, error);
}

static struct error *on_data(void *receiver, const void *bytes, size_t size)
{
    PyObject *result =
        PyErr_Occurred() ? NULL : PyObject_CallFunction(receiver, "y#", bytes, (Py_ssize_t)size);
    Py_XDECREF(result);
    return result ? NULL : error_interrupted();
}

static PyObject *replay_object_analyse(struct replay_object *self, PyObject *arguments)
{
    struct work work = {0};
    struct analysis_range range = {0};
    PyObject *receiver;
    if (!PyArg_ParseTuple(arguments, "(KKiKKp)OO", &range.start, &range.end, &range.tid,
                          &range.whole_start, &range.whole_end, &range.has_history, &receiver,
                          &work.progress) ||
        !begin_work(&work, self))
        return NULL;
    return end_work(&work, client_analyse(work.client, &range, &work.monitor, on_data, receiver));
}

static PyObject *replay_object_index(struct replay_object *self, PyObject *arguments)
{
    struct work work = {0};
    PyObject *writer;
    uint64_t every, until;
    if (!PyArg_ParseTuple(arguments, "OKKO", &writer, &every, &until, &work.progress) ||
        !index_writer_of(writer) || !begin_work(&work, self))
        return NULL;
    if (!self->indexing) {
        self->indexing = indexing_new(index_writer_of(writer), work.client, every);
        Py_INCREF(self->index_writer = writer);
    }
    return end_work(&work, indexing_run(self->indexing, until, &work.monitor));
}

bool add_replay(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"close", (PyCFunction)replay_object_close, METH_NOARGS, NULL},
        {"fork", (PyCFunction)replay_object_fork, METH_NOARGS, NULL},
        {"renew", (PyCFunction)replay_object_renew, METH_NOARGS, NULL},
        {"begin_again", (PyCFunction)replay_object_begin_again, METH_VARARGS, NULL},
        {"checked_time", (PyCFunction)replay_object_checked_time, METH_NOARGS, NULL},
        {"enter_child", (PyCFunction)replay_object_enter_child, METH_VARARGS, NULL},
        {"run_to", (PyCFunction)replay_object_run_to, METH_VARARGS, NULL},
        {"attach", (PyCFunction)replay_object_attach, METH_VARARGS, NULL},
        {"analyse", (PyCFunction)replay_object_analyse, METH_VARARGS, NULL},
        {"time", (PyCFunction)replay_object_time, METH_NOARGS, NULL},
        {"index", (PyCFunction)replay_object_index, METH_VARARGS, NULL},
        {"take_debug_files_from", (PyCFunction)replay_object_take_debug_files_from, METH_O, NULL},
        {0},
    };
    static PyMethodDef functions[] = {
        {"debug_file_answer", debug_file_answer, METH_VARARGS, NULL},
        {0},
    };
    return ADD_TYPE(module, "Replay", replay_object, methods) &&
           PyModule_AddFunctions(module, functions) == 0;
}
