/* Turns the rows of exchange/rows.h into named tuples, and Python's values into rows. */
#include "exchange/sums.h"
#include "extension/extension.h"

#include "support/map.h"

int contract_named(PyObject *name, const struct contract **out)
{
    for (*out = contracts; *out < contracts + ANALYSIS_COUNT; ++*out)
        if (PyUnicode_CompareWithASCIIString(name, (*out)->name) == 0)
            return true;
    PyErr_SetObject(PyExc_KeyError, name);
    return false;
}

static const struct row_type *type_named(const struct contract *contract, const char *name)
{
    for (size_t index = 0; index < contract->type_count; index++)
        if (strcmp(contract->types[index]->name, name) == 0)
            return contract->types[index];
    PyErr_Format(PyExc_KeyError, "%s has no row called %s", contract->name, name);
    return NULL;
}

/* Reading */

/* A class lasts for ever. */
static PyTypeObject *class_of(const struct row_type *type)
{
    static struct map classes;
    PyTypeObject *class = (PyTypeObject *)map_get(&classes, (uint64_t)type);
    if (class)
        return class;
    PyStructSequence_Field *fields = allocate((type->column_count + 1) * sizeof(*fields));
    for (size_t index = 0; index < type->column_count; index++)
        fields[index].name = type->columns[index].name;
    class = PyStructSequence_NewType(&(PyStructSequence_Desc){
        format_text("usample.%s", type->name), NULL, fields, (int)type->column_count});
    if (class)
        map_put(&classes, (uint64_t)type, (uint64_t) class);
    return class;
}

static PyObject *read_row(const struct row_type *type, const char *row);

static PyObject *read_value(const struct column *column, const char *value)
{
    bool is_wide = column->size == sizeof(uint64_t);
    switch (column->kind) {
    case VALUE_STRUCT:
        return read_row(column->row, value);
    case VALUE_TEXT:
        return recorded_text(*(const char *const *)value, strlen(*(const char *const *)value));
    case VALUE_SIGNED:
        return PyLong_FromLong(is_wide ? *(const int64_t *)value : *(const int32_t *)value);
    default:
        if (column->size == 1)
            return PyLong_FromLong(*(const uint8_t *)value);
        return PyLong_FromUnsignedLong(is_wide ? *(const uint64_t *)value
                                               : *(const uint32_t *)value);
    }
}

static PyObject *read_list(const struct column *column, const char *member)
{
    struct column_list list;
    memcpy(&list, member, sizeof(list));
    if (column->kind == VALUE_BYTE)
        return PyBytes_FromStringAndSize(list.items, (Py_ssize_t)list.count);
    PyObject *tuple = PyTuple_New((Py_ssize_t)list.count);
    for (Py_ssize_t index = 0; tuple && index < (Py_ssize_t)list.count; index++) {
        PyObject *item = read_value(column, list.items + index * column->size);
        if (!item || PyTuple_SetItem(tuple, index, item) < 0)
            Py_CLEAR(tuple);
    }
    /* It can be in no cycle, and the collector would look at each of very many. */
    if (tuple && list.count)
        PyObject_GC_UnTrack(tuple);
    return tuple;
}

static PyObject *read_row(const struct row_type *type, const char *row)
{
    PyTypeObject *class = class_of(type);
    PyObject *tuple = class ? PyStructSequence_New(class) : NULL;
    for (Py_ssize_t index = 0; tuple && index < (Py_ssize_t)type->column_count; index++) {
        const struct column *column = &type->columns[index];
        PyObject *value = (column->is_list ? read_list : read_value)(column, row + column->offset);
        if (value)
            PyStructSequence_SetItem(tuple, index, value);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

static int compare_keys(const void *left, const void *right, void *key_words)
{
    const uint64_t *a = left, *b = right;
    for (Py_ssize_t index = 0; index < *(const Py_ssize_t *)key_words; index++)
        if (a[index] != b[index])
            return a[index] < b[index] ? -1 : 1;
    return 0;
}

static PyObject *add_up_records(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *bytes;
    Py_ssize_t size, key_words, words;
    if (!PyArg_ParseTuple(arguments, "y#nn", &bytes, &size, &key_words, &words))
        return NULL;
    if (key_words < 1 || words < key_words)
        return PyErr_Format(PyExc_ValueError, "a record must have a key");
    size_t count = size / sizeof(uint64_t) / words, record_size = words * sizeof(uint64_t);
    AUTO_FREE uint64_t *records = allocate(size + 1);
    memcpy(records, bytes, size);
    qsort_r(records, count, record_size, compare_keys, &key_words);
    uint64_t *end = records;
    for (const uint64_t *record = records; count > 0; count--, record += words) {
        if (end == records || compare_keys(end - words, record, &key_words) != 0) {
            memmove(end, record, record_size);
            end += words;
            continue;
        }
        for (Py_ssize_t index = key_words; index < words; index++)
            end[index - words] += record[index];
    }
    return PyBytes_FromStringAndSize((const char *)records, (char *)end - (char *)records);
}

static PyObject *read_rows(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const struct contract *contract;
    const char *name, *bytes;
    Py_ssize_t size;
    int packs;
    const struct row_type *wanted = NULL;
    if (!PyArg_ParseTuple(arguments, "O&zy#p", contract_named, &contract, &name, &bytes, &size,
                          &packs) ||
        (name && !(wanted = type_named(contract, name))))
        return NULL;
    PyObject *rows = PyList_New(0);
    struct text packed = {0};
    struct decoded_row row;
    struct error *error = NULL;
    size_t used = 0;
    while (rows && !(error = row_decode(bytes + used, size - used, &row)) && row.type) {
        used += row.size;
        if (row.contract != contract || (wanted && row.type != wanted))
            continue;
        if (packs)
            text_add_bytes(&packed, row.members, row.type->size);
        else
            append(&rows, read_row(row.type, row.members));
    }
    AUTO_FREE char *structures = packed.items;
    if (error) {
        Py_DECREF(rows);
        return raise_error(error);
    }
    return Py_BuildValue("Ny#k", rows, structures ?: "", (Py_ssize_t)packed.count, used);
}

static struct error *add_table(struct row_sums *sums, const struct contract *contract,
                               const char *bytes, size_t size)
{
    struct decoded_row row;
    for (size_t used = 0; used < size; used += row.size) {
        TRY(row_decode(bytes + used, size - used, &row));
        if (!row.type)
            return malformed_rows();
        if (row.contract == contract && row.type == sums->type)
            row_sums_add(sums, row.members);
    }
    return NULL;
}

static PyObject *add_up_rows(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const struct contract *contract;
    const char *name;
    PyObject *tables;
    __attribute__((cleanup(row_sums_free))) struct row_sums sums = {0};
    if (!PyArg_ParseTuple(arguments, "O&sO!", contract_named, &contract, &name, &PyTuple_Type,
                          &tables) ||
        !(sums.type = type_named(contract, name)))
        return NULL;
    for (Py_ssize_t index = 0; index < PyTuple_Size(tables); index++) {
        char *bytes;
        Py_ssize_t size;
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tables, index), &bytes, &size) < 0)
            return NULL;
        struct error *error = add_table(&sums, contract, bytes, size);
        if (error)
            return raise_error(error);
    }
    PyObject *rows = PyList_New(0);
    for (size_t index = 0; rows && index < sums.rows.count; index++)
        append(&rows, read_row(sums.type, sums.rows.items[index].members));
    return rows;
}

/* Writing. What a row points to is kept alive by the list `kept`. */

static bool write_row(const struct row_type *type, PyObject *values, char *row, PyObject *kept);

/* Takes over the reference, which may be NULL after a failure. */
static char *keep_bytes(PyObject *bytes, PyObject *kept)
{
    bool is_kept = bytes && PyList_Append(kept, bytes) == 0;
    Py_XDECREF(bytes);
    return is_kept ? PyBytes_AsString(bytes) : NULL;
}

static bool write_value(const struct column *column, PyObject *value, char *member, PyObject *kept)
{
    if (column->kind == VALUE_STRUCT)
        return write_row(column->row, value, member, kept);
    if (column->kind == VALUE_TEXT) {
        char *text = keep_bytes(PyUnicode_AsEncodedString(value, "utf-8", "surrogateescape"), kept);
        memcpy(member, &text, sizeof(text));
        return text;
    }
    bool is_signed = column->kind == VALUE_SIGNED;
    uint64_t number = is_signed ? (uint64_t)PyLong_AsLong(value) : PyLong_AsUnsignedLong(value);
    if (number == UINT64_MAX && PyErr_Occurred())
        return false;
    unsigned bits = column->size * CHAR_BIT;
    uint64_t from_least = number + (is_signed ? 1UL << (bits - 1) : 0);
    if (from_least >> (bits - 1) > 1 || (column->limit && number >= column->limit)) {
        PyErr_Format(PyExc_OverflowError, "%s cannot be %R", column->name, value);
        return false;
    }
    memcpy(member, &number, column->size);
    return true;
}

/* Bytes are the items' structures. */
static bool write_list(const struct column *column, PyObject *values, char *member, PyObject *kept)
{
    Py_ssize_t length = PySequence_Size(values);
    if (length < 0)
        return false;
    bool is_packed = PyBytes_Check(values);
    if (is_packed)
        Py_INCREF(values);
    char *items = keep_bytes(
        is_packed ? values : PyBytes_FromStringAndSize(NULL, length * column->size), kept);
    for (Py_ssize_t index = 0; items && !is_packed && index < length; index++) {
        PyObject *value = PySequence_GetItem(values, index);
        if (!value || !write_value(column, value, items + index * column->size, kept))
            items = NULL;
        Py_XDECREF(value);
    }
    struct column_list list = {items, is_packed ? length / column->size : length};
    memcpy(member, &list, sizeof(list));
    return items;
}

/* From a dictionary by name, or a sequence in order. */
static bool write_row(const struct row_type *type, PyObject *values, char *row, PyObject *kept)
{
    if (PyObject_Size(values) != (Py_ssize_t)type->column_count) {
        PyErr_Format(PyExc_TypeError, "%s has %zu columns", type->name, type->column_count);
        return false;
    }
    bool is_written = true;
    for (size_t index = 0; is_written && index < type->column_count; index++) {
        const struct column *column = &type->columns[index];
        PyObject *value = PyDict_Check(values) ? PyMapping_GetItemString(values, column->name)
                                               : PySequence_GetItem(values, (Py_ssize_t)index);
        is_written = value && (column->is_list ? write_list : write_value)(
                                  column, value, row + column->offset, kept);
        Py_XDECREF(value);
    }
    return is_written;
}

static PyObject *encode_row(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const struct contract *contract;
    const char *name;
    PyObject *values;
    if (!PyArg_ParseTuple(arguments, "O&sO", contract_named, &contract, &name, &values))
        return NULL;
    struct decoded_row row = {.type = type_named(contract, name)};
    PyObject *kept = row.type ? PyList_New(0) : NULL, *result = NULL;
    if (kept && write_row(row.type, values, row.members, kept)) {
        struct text encoded = {0};
        row_encode(contract, row.type, row.members, &encoded);
        result = PyBytes_FromStringAndSize(encoded.items, (Py_ssize_t)encoded.count);
        ARRAY_FREE(&encoded);
    }
    Py_XDECREF(kept);
    return result;
}

static PyObject *describe_row(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const struct contract *contract;
    const char *name;
    if (!PyArg_ParseTuple(arguments, "O&s", contract_named, &contract, &name))
        return NULL;
    const struct row_type *type = type_named(contract, name);
    PyObject *rules = type ? PyList_New(0) : NULL;
    for (size_t index = 0; rules && index < type->column_count; index++)
        append(&rules, PyLong_FromLong(type->columns[index].rule));
    return rules ? Py_BuildValue("kN", type->size, rules) : NULL;
}

bool add_rows(PyObject *module)
{
    static PyMethodDef functions[] = {{"add_up_records", add_up_records, METH_VARARGS, NULL},
                                      {"add_up_rows", add_up_rows, METH_VARARGS, NULL},
                                      {"read_rows", read_rows, METH_VARARGS, NULL},
                                      {"encode_row", encode_row, METH_VARARGS, NULL},
                                      {"describe_row", describe_row, METH_VARARGS, NULL},
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
