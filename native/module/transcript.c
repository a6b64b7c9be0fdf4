/* _native.Transcript: the output of replays, put in order. */
#include "module/module.h"

#include "control/transcript.h"

struct transcript_object {
    PyObject base;
    PyObject *print;
    struct transcript *transcript;
};

static PyTypeObject *transcript_type;

struct transcript *transcript_of(PyObject *object)
{
    if (!require_type(object, transcript_type))
        return NULL;
    return ((struct transcript_object *)object)->transcript;
}

static struct error *call_print(void *print, unsigned stream, const void *bytes, size_t size)
{
    /* After Ctrl-C, output still arrives until the replay has stopped. */
    if (PyErr_Occurred())
        return NULL;
    PyObject *result = PyObject_CallFunction(print, "Iy#", stream, bytes, (Py_ssize_t)size);
    if (!result)
        return error_new("cannot print the output");
    Py_DECREF(result);
    return NULL;
}

static PyObject *transcript_object_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    PyObject *print;
    struct transcript_options options = {.print = call_print};
    if (!PyArg_ParseTuple(arguments, "Oii", &print, &options.spool_fd, &options.tid))
        return NULL;
    options.context = print;
    struct transcript *transcript;
    struct error *error = transcript_new(&options, &transcript);
    if (error)
        return raise_error(error);

    struct transcript_object *self = (struct transcript_object *)PyType_GenericAlloc(type, 0);
    if (!self) {
        transcript_free(transcript);
        return NULL;
    }
    Py_INCREF(print);
    self->print = print;
    self->transcript = transcript;
    return &self->base;
}

static void transcript_object_free(struct transcript_object *self)
{
    transcript_free(self->transcript);
    Py_DECREF(self->print);
    free_instance(&self->base);
}

static PyObject *transcript_object_flush(struct transcript_object *self, PyObject *unused)
{
    (void)unused;
    struct error *error = transcript_flush(self->transcript);
    return error ? raise_error(error) : Py_BuildValue("");
}

static PyObject *transcript_object_finish(struct transcript_object *self, PyObject *unused)
{
    (void)unused;
    struct error *error = transcript_finish(self->transcript);
    return error ? raise_error(error) : Py_BuildValue("");
}

bool add_transcript(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"flush", (PyCFunction)transcript_object_flush, METH_NOARGS, NULL},
        {"finish", (PyCFunction)transcript_object_finish, METH_NOARGS, NULL},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_new, transcript_object_new},
        {Py_tp_dealloc, transcript_object_free},
        {Py_tp_methods, methods},
        {0},
    };
    static PyType_Spec spec = {"usample._native.Transcript", sizeof(struct transcript_object), 0,
                               Py_TPFLAGS_DEFAULT, slots};
    transcript_type = add_type(module, &spec);
    return transcript_type;
}
