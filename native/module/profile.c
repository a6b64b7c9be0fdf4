/* _native.Profile: named and counted stacks. */
#include "module/module.h"

#include "analyses/profile.h"
#include "support/memory.h"

struct profile_object {
    PyObject base;
    PyObject *log;
    struct profile *profile;
};

static PyTypeObject *profile_type;

struct profile *profile_of(PyObject *object)
{
    return require_type(object, profile_type) ? ((struct profile_object *)object)->profile : NULL;
}

static PyObject *profile_object_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    PyObject *log;
    int past_main;
    if (!PyArg_ParseTuple(arguments, "Op", &log, &past_main) || !log_of(log))
        return NULL;
    struct profile_object *self = (struct profile_object *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    Py_INCREF(log);
    self->log = log;
    self->profile =
        profile_new(symbolizer_of(log), &(struct profile_options){.past_main = past_main});
    return &self->base;
}

static void profile_object_free(struct profile_object *self)
{
    profile_free(self->profile);
    Py_DECREF(self->log);
    free_instance(&self->base);
}

static PyObject *profile_object_sample_count(struct profile_object *self, PyObject *unused)
{
    (void)unused;
    return PyLong_FromUnsignedLongLong(profile_sample_count(self->profile));
}

static PyObject *profile_object_truncation_note(struct profile_object *self, PyObject *unused)
{
    (void)unused;
    AUTO_FREE char *note = profile_truncation_note(self->profile);
    return Py_BuildValue("z", note);
}

static PyObject *profile_object_folded(struct profile_object *self, PyObject *unused)
{
    (void)unused;
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return PyErr_NoMemory();
    struct error *error = profile_write_folded(self->profile, stream);
    if (fclose(stream) != 0 && !error)
        return PyErr_NoMemory();
    return error ? raise_error(error) : recorded_text(text, size);
}

bool add_profile(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"sample_count", (PyCFunction)profile_object_sample_count, METH_NOARGS, NULL},
        {"truncation_note", (PyCFunction)profile_object_truncation_note, METH_NOARGS, NULL},
        {"folded", (PyCFunction)profile_object_folded, METH_NOARGS, NULL},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_new, profile_object_new},
        {Py_tp_dealloc, profile_object_free},
        {Py_tp_methods, methods},
        {0},
    };
    static PyType_Spec spec = {"usample._native.Profile", sizeof(struct profile_object), 0,
                               Py_TPFLAGS_DEFAULT, slots};
    profile_type = add_type(module, &spec);
    return profile_type;
}
