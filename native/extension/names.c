/* _native.Names: the symbolizer. It makes the named tuples of python/usample/names.py. */
#include "extension/names.h"

#include <sys/param.h>

#include "stacks/names/module_names.h"

struct names_object {
    PyObject base;
    PyObject *log;
    PyObject *frame_type, *place_type, *new_tuple;
    struct map texts;  /* From the symbolizer's texts, by address, to the objects made of them. */
    struct map frames; /* The same, by the address of a frame's lines. */
};

static PyTypeObject *names_type;

PyObject *log_of_names(PyObject *object)
{
    return require_type(object, names_type) ? ((struct names_object *)object)->log : NULL;
}

static PyObject *names_object_new(PyTypeObject *type, PyObject *arguments,
                                  PyObject *Py_UNUSED(keywords))
{
    PyObject *log, *frame_type, *place_type;
    if (!PyArg_ParseTuple(arguments, "OOO", &log, &frame_type, &place_type) || !log_of(log))
        return NULL;
    PyObject *new_tuple = PyObject_GetAttrString((PyObject *)&PyTuple_Type, "__new__");
    if (!new_tuple)
        return NULL;
    struct names_object *self = new_instance(type);
    self->new_tuple = new_tuple;
    Py_INCREF(self->log = log);
    Py_INCREF(self->frame_type = frame_type);
    Py_INCREF(self->place_type = place_type);
    return &self->base;
}

static void forget_objects(struct map *objects)
{
    MAP_FOR_EACH(entry, objects)
        Py_DECREF((PyObject *)entry->value);
    map_free(objects);
}

static void names_object_free(struct names_object *self)
{
    forget_objects(&self->texts);
    forget_objects(&self->frames);
    Py_DECREF(self->log);
    Py_DECREF(self->frame_type);
    Py_DECREF(self->place_type);
    Py_DECREF(self->new_tuple);
    free_instance(&self->base);
}

/* A borrowed reference; NULL on failure. */
static PyObject *text_object(struct names_object *self, const char *text)
{
    text = text ?: "";
    PyObject *object = (PyObject *)map_get(&self->texts, (uint64_t)text);
    if (!object && (object = recorded_string(text)))
        map_put(&self->texts, (uint64_t)text, (uint64_t)object);
    return object;
}

PyObject *name_object(PyObject *names, const struct function *function)
{
    PyObject *name = text_object((struct names_object *)names, function->name);
    Py_XINCREF(name);
    return name;
}

/* Takes the fields over. It goes round the type's constructor, which is written in Python, and
 * spares the collector of cycles, as there may be millions. */
static PyObject *named_tuple(struct names_object *self, PyObject *type, PyObject *fields)
{
    PyObject *tuple =
        fields ? PyObject_CallFunctionObjArgs(self->new_tuple, type, fields, NULL) : NULL;
    Py_XDECREF(fields);
    if (tuple)
        PyObject_GC_UnTrack(tuple);
    return tuple;
}

static PyObject *new_frame(struct names_object *self, const struct shown_frame *frame)
{
    struct function_lines lines = {0};
    uint64_t address = 0;
    if (frame->source) {
        const struct located_frame *located =
            symbolizer_locate(symbolizer_of(self->log), frame->source, frame->place);
        lines = located->functions[frame->index];
        address = located->address;
    }
    return named_tuple(self, self->frame_type,
                       Py_BuildValue("OOOIOIKO", text_object(self, frame->function->name),
                                     text_object(self, frame->function->module),
                                     text_object(self, lines.at.file), lines.at.line,
                                     text_object(self, lines.declared.file), lines.declared.line,
                                     address, frame->index ? Py_True : Py_False));
}

PyObject *frame_object(PyObject *names, const struct shown_frame *frame)
{
    struct names_object *self = (struct names_object *)names;
    if (!frame->source)
        return new_frame(self, frame);
    const struct located_frame *located =
        symbolizer_locate(symbolizer_of(self->log), frame->source, frame->place);
    uint64_t key = (uint64_t)&located->functions[frame->index];
    PyObject *object = (PyObject *)map_get(&self->frames, key);
    if (!object && (object = new_frame(self, frame)))
        map_put(&self->frames, key, (uint64_t)object);
    Py_XINCREF(object);
    return object;
}

/* The fields of usample.names.Module. NULL, with an exception set, if they are wrong. */
static struct code_source *source_of(struct names_object *self, PyObject *fields)
{
    struct module_identity identity;
    int is_program;
    if (!PyArg_ParseTuple(fields, "Iyp", &identity.blob, &identity.path, &is_program))
        return NULL;
    identity.is_program = is_program;
    return symbolizer_module(symbolizer_of(self->log), &identity);
}

static PyObject *describe_place(struct names_object *self, struct code_source *source,
                                uint64_t place)
{
    const struct named_frame *named = symbolizer_name(symbolizer_of(self->log), source, place);
    const struct located_frame *located =
        symbolizer_locate(symbolizer_of(self->log), source, place);
    PyObject *frames = PyTuple_New((Py_ssize_t)named->count);
    for (size_t index = 0; frames && index < named->count; index++) {
        struct shown_frame shown = {named->functions[index], source, place, index};
        PyObject *frame = new_frame(self, &shown);
        if (!frame || PyTuple_SetItem(frames, (Py_ssize_t)index, frame) < 0)
            Py_CLEAR(frames);
    }
    return named_tuple(self, self->place_type,
                       Py_BuildValue("KKON", located->address, located->function_start,
                                     named->is_main ? Py_True : Py_False, frames));
}

static PyObject *position_of_place(struct names_object *self, struct code_source *source,
                                   uint64_t place)
{
    struct code_position position = symbolizer_position(symbolizer_of(self->log), source, place);
    return Py_BuildValue("KOI", position.address, text_object(self, position.at.file),
                         position.at.line);
}

static PyObject *name_place(struct names_object *self, struct code_source *source, uint64_t place)
{
    return name_object(&self->base,
                       symbolizer_name(symbolizer_of(self->log), source, place)->functions[0]);
}

static PyObject *extent_of_place(struct names_object *self, struct code_source *source,
                                 uint64_t place)
{
    struct module_names *module = symbolizer_module_names(symbolizer_of(self->log), source);
    struct code_extent extent =
        module ? module_extent_at(module, place) : (struct code_extent){place, 1, false, false};
    return Py_BuildValue("KKNN", extent.offset, extent.size,
                         PyBool_FromLong(extent.starts_function),
                         PyBool_FromLong(extent.is_in_plt));
}

typedef PyObject *place_reader(struct names_object *self, struct code_source *source,
                               uint64_t place);

static PyObject *read_places(struct names_object *self, PyObject *arguments, place_reader *read)
{
    PyObject *fields, *places;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyTuple_Type, &fields, &PyList_Type, &places))
        return NULL;
    struct code_source *source = source_of(self, fields);
    PyObject *list = source ? PyList_New(0) : NULL;
    for (Py_ssize_t index = 0; list && index < PyList_Size(places); index++) {
        uint64_t place = PyLong_AsUnsignedLongLong(PyList_GetItem(places, index));
        append(&list, python_interrupts(NULL, 0) ? NULL : read(self, source, place));
    }
    return list;
}

static PyObject *names_object_places(struct names_object *self, PyObject *arguments)
{
    return read_places(self, arguments, describe_place);
}

static PyObject *names_object_positions(struct names_object *self, PyObject *arguments)
{
    return read_places(self, arguments, position_of_place);
}

/* An empty list, or NULL after an error. `*module` is NULL if there is nothing to put in it. */
static PyObject *start_list(struct names_object *self, PyObject *fields,
                            struct module_names **module)
{
    struct code_source *source = source_of(self, fields);
    PyObject *list = source ? PyList_New(0) : NULL;
    *module = list ? symbolizer_module_names(symbolizer_of(self->log), source) : NULL;
    return list;
}

static bool is_same_line(struct source_line a, struct source_line b)
{
    return a.file == b.file && a.line == b.line;
}

/* It shares what it can with the tuple that was made of the earlier lines, which may be none. */
static PyObject *chain_of_lines(struct names_object *self, const struct code_lines *lines,
                                const struct code_lines *earlier, PyObject *earlier_chain)
{
    size_t count = lines->functions.count, shared = 0;
    while (shared < MIN(count, earlier->functions.count) &&
           is_same_line(lines->functions.items[shared].at, earlier->functions.items[shared].at))
        shared++;
    if (shared == count && count == earlier->functions.count) {
        Py_INCREF(earlier_chain);
        return earlier_chain;
    }
    PyObject *chain = PyTuple_New((Py_ssize_t)count);
    for (size_t index = 0; chain && index < count; index++) {
        struct source_line at = lines->functions.items[index].at;
        PyObject *pair = index < shared ? PyTuple_GetItem(earlier_chain, (Py_ssize_t)index)
                                        : Py_BuildValue("OI", text_object(self, at.file), at.line);
        if (index < shared)
            Py_INCREF(pair);
        if (!pair || PyTuple_SetItem(chain, (Py_ssize_t)index, pair) < 0)
            Py_CLEAR(chain);
    }
    return chain;
}

static PyObject *names_object_line_chains(struct names_object *self, PyObject *arguments)
{
    PyObject *fields, *places, *chain = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyTuple_Type, &fields, &PyList_Type, &places))
        return NULL;
    struct module_names *module;
    PyObject *list = start_list(self, fields, &module);
    struct code_lines earlier = {0};
    for (Py_ssize_t index = 0; list && module && index < PyList_Size(places); index++) {
        uint64_t place = PyLong_AsUnsignedLongLong(PyList_GetItem(places, index));
        struct code_lines lines = module_lines_at(module, place);
        if (!lines.functions.count)
            ARRAY_PUSH(&lines.functions, (struct function_lines){0});
        chain = python_interrupts(NULL, 0) ? NULL : chain_of_lines(self, &lines, &earlier, chain);
        append(&list, chain);
        ARRAY_FREE(&earlier.functions);
        earlier = lines;
    }
    ARRAY_FREE(&earlier.functions);
    return list;
}

static PyObject *names_object_code(struct names_object *self, PyObject *arguments)
{
    PyObject *fields;
    uint64_t place, size;
    if (!PyArg_ParseTuple(arguments, "O!KK", &PyTuple_Type, &fields, &place, &size))
        return NULL;
    struct code_source *source = source_of(self, fields);
    if (!source)
        return NULL;
    struct module_names *module = symbolizer_module_names(symbolizer_of(self->log), source);
    struct elf_file *file = module ? module_file(module) : NULL;
    const uint8_t *bytes = file ? elf_file_bytes(file, place, size) : NULL;
    if (!bytes)
        Py_RETURN_NONE;
    return PyBytes_FromStringAndSize((const char *)bytes, (Py_ssize_t)size);
}

static PyObject *names_object_function_names(struct names_object *self, PyObject *arguments)
{
    return read_places(self, arguments, name_place);
}

static PyObject *names_object_extents(struct names_object *self, PyObject *arguments)
{
    return read_places(self, arguments, extent_of_place);
}

static PyObject *names_object_symbols(struct names_object *self, PyObject *arguments)
{
    PyObject *fields;
    if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &fields))
        return NULL;
    struct module_names *module;
    PyObject *list = start_list(self, fields, &module);
    if (!module)
        return list;
    ARRAY_FOR_EACH(symbol, &module_symbols(module)->all) {
        uint64_t place;
        if (!elf_file_offset_of(module_file(module), symbol->start, &place))
            continue;
        AUTO_FREE char *name = module_symbol_name(module, symbol);
        PyObject *raw = recorded_text(symbol->name, strcspn(symbol->name, "@"));
        append(&list,
               Py_BuildValue("sNKKKO", name, raw, place, symbol->start, symbol->end - symbol->start,
                             symbol->is_label ? Py_True : Py_False));
    }
    return list;
}

static PyObject *names_object_inlined_calls(struct names_object *self, PyObject *arguments)
{
    PyObject *fields;
    const char *name;
    if (!PyArg_ParseTuple(arguments, "O!y", &PyTuple_Type, &fields, &name))
        return NULL;
    struct module_names *module;
    PyObject *list = start_list(self, fields, &module);
    if (!module)
        return list;
    struct code_offsets places = module_inlined_calls(module, name);
    ARRAY_FOR_EACH(place, &places.all)
        append(&list, PyLong_FromUnsignedLongLong(*place));
    ARRAY_FREE(&places.all);
    return list;
}

bool add_names(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"places", (PyCFunction)names_object_places, METH_VARARGS, NULL},
        {"positions", (PyCFunction)names_object_positions, METH_VARARGS, NULL},
        {"line_chains", (PyCFunction)names_object_line_chains, METH_VARARGS, NULL},
        {"code", (PyCFunction)names_object_code, METH_VARARGS, NULL},
        {"function_names", (PyCFunction)names_object_function_names, METH_VARARGS, NULL},
        {"extents", (PyCFunction)names_object_extents, METH_VARARGS, NULL},
        {"symbols", (PyCFunction)names_object_symbols, METH_VARARGS, NULL},
        {"inlined_calls", (PyCFunction)names_object_inlined_calls, METH_VARARGS, NULL},
        {0},
    };
    names_type = ADD_TYPE(module, "Names", names_object, methods);
    return names_type;
}
