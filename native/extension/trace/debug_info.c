/* _native.DebugInfo hands elfutils' view of one module to Python, where usample/trace/values/ makes
 * sense of it. A debug entry goes by its address in memory. What is damaged looks absent. */
#include "extension/extension.h"

#include <dwarf.h>
#include <elfutils/known-dwarf.h>

#include "stacks/code/byte_reader.h"
#include "stacks/names/declarations.h"
#include "stacks/names/lines.h"
#include "stacks/names/module_names.h"
#include "stacks/names/scopes.h"
#include "stacks/names/symbolizer.h"

struct debug_info {
    PyObject base;
    PyObject *log;
    struct elf_file *file, *debug_file; /* NULL if the module cannot be read. */
    struct scopes *scopes;              /* NULL, as is the next, without debug information. */
    Dwarf *dwarf;
    struct debug_data *data;
    Dwarf_CFI *unwind_table;
    /* Of the entries that Python has seen. dwarf_die_addr_die misses the types in .dwo files. */
    struct map units;
};

static PyObject *debug_info_new(PyTypeObject *type, PyObject *arguments,
                                PyObject *Py_UNUSED(keywords))
{
    PyObject *log;
    struct module_identity identity;
    int is_program;
    if (!PyArg_ParseTuple(arguments, "OIyp", &log, &identity.blob, &identity.path, &is_program) ||
        !log_of(log))
        return NULL;
    identity.is_program = is_program;
    struct debug_info *self = new_instance(type);
    Py_INCREF(self->log = log);
    struct symbolizer *symbolizer = symbolizer_of(log);
    struct module_names *module =
        symbolizer_module_names(symbolizer, symbolizer_module(symbolizer, &identity));
    if (module && module_file(module)) {
        self->file = module_file(module);
        self->debug_file = module_debug_file(module);
        self->scopes = module_scopes(module);
        self->data = module_debug_data(module);
        self->dwarf = self->data->dwarf;
    }
    return &self->base;
}

static void debug_info_free(struct debug_info *self)
{
    if (self->unwind_table)
        dwarf_cfi_end(self->unwind_table);
    map_free(&self->units);
    Py_DECREF(self->log);
    free_instance(&self->base);
}

static PyObject *number_of(struct debug_info *self, Dwarf_Die entry)
{
    map_put(&self->units, (uint64_t)entry.addr, (uint64_t)entry.cu);
    return PyLong_FromVoidPtr(entry.addr);
}

/* False, with an exception set, for a number that no entry has. */
static bool find_entry(struct debug_info *self, PyObject *number, Dwarf_Die *out)
{
    void *address = PyLong_AsVoidPtr(number);
    *out = (Dwarf_Die){.addr = address, .cu = (Dwarf_CU *)map_get(&self->units, (uint64_t)address)};
    if (!out->cu)
        PyErr_SetString(PyExc_ValueError, "no such entry");
    return out->cu;
}

static PyObject *block_bytes(const Dwarf_Block *block)
{
    return PyBytes_FromStringAndSize((const char *)block->data, (Py_ssize_t)block->length);
}

static PyObject *debug_info_units(struct debug_info *self, PyObject *Py_UNUSED(none))
{
    PyObject *list = PyList_New(0);
    FOR_EACH_UNIT(unit, self->dwarf) {
        if (list)
            append(&list, number_of(self, split_units_contents(&self->data->split, *unit)));
    }
    return list;
}

static PyObject *debug_info_function_at(struct debug_info *self, PyObject *arguments)
{
    uint64_t address;
    if (!PyArg_ParseTuple(arguments, "K", &address))
        return NULL;
    struct scope_chain chain = {0};
    if (self->scopes)
        scopes_at(self->scopes, address, &chain);
    PyObject *function =
        chain.entries.count ? number_of(self, chain.entries.items[0]) : PyLong_FromLong(0);
    ARRAY_FREE(&chain.entries);
    return function;
}

static PyObject *debug_info_tag_and_unit(struct debug_info *self, PyObject *number)
{
    Dwarf_Die entry, unit;
    if (!find_entry(self, number, &entry))
        return NULL;
    const Dwarf_Die *owner = dwarf_diecu(&entry, &unit, NULL, NULL) ?: &entry;
    return Py_BuildValue("iN", dwarf_tag(&entry), number_of(self, *owner));
}

/* Each of libdw's readers refuses the forms of the others. */
static PyObject *attribute_value(struct debug_info *self, Dwarf_Attribute *attribute)
{
    unsigned form = dwarf_whatform(attribute);
    Dwarf_Die entry;
    Dwarf_Block block;
    Dwarf_Word number;
    Dwarf_Sword signed_number;
    bool flag;
    if (dwarf_whatattr(attribute) == DW_AT_decl_file)
        return text_or_none(numbered_file(self->data, attribute, &entry));
    if ((form == DW_FORM_sdata || form == DW_FORM_implicit_const) &&
        dwarf_formsdata(attribute, &signed_number) == 0)
        return PyLong_FromLong(signed_number);
    if (debug_data_follow(self->data, attribute, &entry))
        return Py_BuildValue("(N)", number_of(self, entry));
    if (dwarf_formblock(attribute, &block) == 0)
        return block_bytes(&block);
    if (dwarf_formflag(attribute, &flag) == 0)
        return PyBool_FromLong(flag);
    if (dwarf_formaddr(attribute, &number) == 0 || dwarf_formudata(attribute, &number) == 0)
        return PyLong_FromUnsignedLong(number);
    return text_or_none(dwarf_formstring(attribute));
}

static PyObject *debug_info_attribute(struct debug_info *self, PyObject *arguments)
{
    PyObject *number;
    unsigned name;
    int inherits;
    Dwarf_Die entry;
    Dwarf_Attribute attribute;
    if (!PyArg_ParseTuple(arguments, "OIp", &number, &name, &inherits) ||
        !find_entry(self, number, &entry))
        return NULL;
    if (!(inherits ? dwarf_attr_integrate : dwarf_attr)(&entry, name, &attribute))
        Py_RETURN_NONE;
    return attribute_value(self, &attribute);
}

static bool may_lead_to(Dwarf_Die *entry, const char *wanted)
{
    const char *name = dwarf_diename(entry);
    int tag = dwarf_tag(entry);
    return (name && strcmp(name, wanted) == 0) || tag == DW_TAG_namespace ||
           tag == DW_TAG_enumeration_type || tag == DW_TAG_imported_unit;
}

static PyObject *debug_info_children(struct debug_info *self, PyObject *arguments)
{
    PyObject *number;
    const char *name;
    Dwarf_Die entry;
    if (!PyArg_ParseTuple(arguments, "Oy", &number, &name) || !find_entry(self, number, &entry))
        return NULL;
    PyObject *list = PyList_New(0);
    for (int end = dwarf_child(&entry, &entry); list && !end;
         end = dwarf_siblingof(&entry, &entry)) {
        if (!*name || may_lead_to(&entry, name))
            append(&list, number_of(self, entry));
    }
    return list;
}

static PyObject *debug_info_qualified_name(struct debug_info *self, PyObject *number)
{
    Dwarf_Die entry;
    if (!find_entry(self, number, &entry))
        return NULL;
    AUTO_FREE char *name = declared_name(self->scopes, &entry);
    return text_or_none(name ?: "");
}

static PyObject *debug_info_start(struct debug_info *self, PyObject *number)
{
    Dwarf_Die entry;
    return find_entry(self, number, &entry) ? PyLong_FromUnsignedLong(scope_start(&entry)) : NULL;
}

static PyObject *debug_info_ranges(struct debug_info *self, PyObject *number)
{
    Dwarf_Die entry;
    if (!find_entry(self, number, &entry))
        return NULL;
    PyObject *list = PyList_New(0);
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; list && (next = dwarf_ranges(&entry, next, &base, &start, &end)) > 0;)
        append(&list, Py_BuildValue("KK", start, end));
    return list;
}

static PyObject *operations(struct debug_info *self, Dwarf_Attribute *location, const Dwarf_Op *ops,
                            size_t count);

/* The bytes, entry, address or operations that an operation stands for; for a typed constant, entry
 * and bytes. */
static PyObject *referent(struct debug_info *self, Dwarf_Attribute *location, const Dwarf_Op *op)
{
    Dwarf_Attribute inner;
    Dwarf_Block block;
    Dwarf_Die entry;
    Dwarf_Addr address;
    Dwarf_Op *ops;
    size_t count;
    bool is_pointer = op->atom == DW_OP_implicit_pointer || op->atom == DW_OP_GNU_implicit_pointer;
    bool is_entry_value = op->atom == DW_OP_entry_value || op->atom == DW_OP_GNU_entry_value;
    /* In a .dwo, GCC leaves a pointer's target to a relocation that is never applied. */
    if (is_pointer && !op->number)
        Py_RETURN_NONE;
    bool has_entry = location && dwarf_getlocation_die(location, op, &entry) == 0;
    bool has_inner = location && !is_pointer && dwarf_getlocation_attr(location, op, &inner) == 0;
    if (has_inner && is_entry_value && dwarf_getlocation(&inner, &ops, &count) == 0)
        return operations(self, NULL, ops, count);
    if (has_inner && dwarf_formblock(&inner, &block) == 0)
        return has_entry ? Py_BuildValue("NN", number_of(self, entry), block_bytes(&block))
                         : block_bytes(&block);
    if (has_entry)
        return number_of(self, entry);
    if (has_inner &&
        (dwarf_formaddr(&inner, &address) == 0 || dwarf_formudata(&inner, &address) == 0))
        return PyLong_FromUnsignedLong(address);
    Py_RETURN_NONE;
}

static PyObject *operations(struct debug_info *self, Dwarf_Attribute *location, const Dwarf_Op *ops,
                            size_t count)
{
    PyObject *list = PyList_New(0);
    for (const Dwarf_Op *op = ops; list && op < ops + count; op++)
        append(&list, Py_BuildValue("iLLKN", op->atom, op->number, op->number2, op->offset,
                                    referent(self, location, op)));
    return list;
}

/* For each range in one of GCC's location lists, the views at its ends. libdw knows nothing of
 * them, and gives an offset only for an attribute that it knows. */
static struct byte_reader views_of(Dwarf_Die *entry)
{
    Dwarf_Attribute views;
    if (!dwarf_attr(entry, DW_AT_GNU_locviews, &views))
        return (struct byte_reader){0};
    views.code = DW_AT_location;
    Dwarf_Half version = 0;
    uint8_t type = 0, offset_size = 0;
    dwarf_cu_info(entry->cu, &version, &type, NULL, NULL, NULL, NULL, &offset_size);
    /* The unit's own file, which may be a .dwo. libdw has loaded its sections. */
    struct elf_file file = {.elf = dwarf_getelf(dwarf_cu_getdwarf(entry->cu))};
    Elf_Scn *section =
        elf_file_section(&file, version < 5 ? ".debug_loc" : ".debug_loclists")
            ?: elf_file_section(&file, version < 5 ? ".debug_loc.dwo" : ".debug_loclists.dwo");
    Elf_Data *data = elf_getdata(section, NULL);
    Dwarf_Word offset;
    if (!data || !data->d_buf || dwarf_formudata(&views, &offset) != 0)
        return (struct byte_reader){0};
    /* In a .dwo, GCC counts from the end of the section's header. */
    if (type == DW_UT_split_compile && version >= 5)
        offset += offset_size == 8 ? 20 : 12;
    if (offset > data->d_size)
        return (struct byte_reader){0};
    const uint8_t *bytes = data->d_buf;
    return (struct byte_reader){.at = bytes + offset, .end = bytes + data->d_size};
}

static PyObject *debug_info_locations(struct debug_info *self, PyObject *arguments)
{
    PyObject *number;
    unsigned name;
    Dwarf_Die entry;
    if (!PyArg_ParseTuple(arguments, "OI", &number, &name) || !find_entry(self, number, &entry))
        return NULL;
    PyObject *list = PyList_New(0);
    Dwarf_Attribute attribute, *location = dwarf_attr(&entry, name, &attribute);
    if (!location || (location->form != DW_FORM_exprloc && !debug_data_read_locations(self->data)))
        return list;
    struct byte_reader views = views_of(&entry);
    Dwarf_Addr base, start, end;
    Dwarf_Op *ops;
    size_t count;
    for (ptrdiff_t next = 0; list && (next = dwarf_getlocations(location, next, &base, &start, &end,
                                                                &ops, &count)) > 0;) {
        uint64_t first = read_leb128(&views), last = read_leb128(&views);
        append(&list, Py_BuildValue("(KK)(KK)N", start, first, end, last,
                                    operations(self, location, ops, count)));
    }
    return list;
}

static PyObject *debug_info_frame_address(struct debug_info *self, PyObject *arguments)
{
    uint64_t address;
    if (!PyArg_ParseTuple(arguments, "K", &address))
        return NULL;
    if (!self->dwarf)
        return PyList_New(0);
    if (!self->unwind_table) {
        elf_file_section_data(self->file, elf_file_section(self->file, ".eh_frame"));
        elf_file_section_data(self->file, elf_file_section(self->file, ".eh_frame_hdr"));
        self->unwind_table = dwarf_getcfi_elf(self->file->elf);
    }
    Dwarf_Frame *frame = NULL;
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    bool is_known = (dwarf_cfi_addrframe(self->unwind_table, address, &frame) == 0 ||
                     dwarf_cfi_addrframe(dwarf_getcfi(self->dwarf), address, &frame) == 0) &&
                    dwarf_frame_cfa(frame, &ops, &count) == 0;
    PyObject *list = operations(self, NULL, ops, is_known ? count : 0);
    free(frame);
    return list;
}

static PyObject *debug_info_files(struct debug_info *self, PyObject *number)
{
    Dwarf_Die unit;
    Dwarf_Files *files;
    size_t count;
    if (!find_entry(self, number, &unit))
        return NULL;
    PyObject *list = PyList_New(0);
    if (dwarf_getsrcfiles(&unit, &files, &count) != 0) {
        debug_data_check_lines(self->data, &unit);
        return list;
    }
    for (size_t index = 0; list && index < count; index++)
        append(&list, text_or_none(dwarf_filesrc(files, index, NULL, NULL) ?: ""));
    return list;
}

/* A row's view counts the earlier rows at its address. */
static PyObject *debug_info_rows(struct debug_info *self, PyObject *number)
{
    Dwarf_Die unit;
    Dwarf_Lines *rows;
    size_t count;
    if (!find_entry(self, number, &unit))
        return NULL;
    PyObject *list = PyList_New(0);
    if (dwarf_getsrclines(&unit, &rows, &count) != 0)
        return list;
    Dwarf_Addr previous = 0;
    for (size_t index = 0, view = 0; list && index < count; index++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, index);
        Dwarf_Addr address;
        Dwarf_Files *files;
        size_t file;
        int line, column;
        bool is_end, is_statement, ends_prologue;
        if (dwarf_lineendsequence(row, &is_end) || is_end || dwarf_lineaddr(row, &address) ||
            dwarf_line_file(row, &files, &file) || dwarf_lineno(row, &line) ||
            dwarf_linecol(row, &column) || dwarf_linebeginstatement(row, &is_statement) ||
            dwarf_lineprologueend(row, &ends_prologue))
            continue;
        view = TAKE(previous, address) == address ? view + 1 : 0;
        append(&list, Py_BuildValue("KkkiiNN", address, view, file, line, column,
                                    PyBool_FromLong(is_statement), PyBool_FromLong(ends_prologue)));
    }
    return list;
}

static PyObject *debug_info_code(struct debug_info *self, PyObject *arguments)
{
    uint64_t address;
    size_t size;
    if (!PyArg_ParseTuple(arguments, "Kk", &address, &size))
        return NULL;
    const uint8_t *bytes = self->file ? elf_file_bytes_at(self->file, address, &size) : NULL;
    return PyBytes_FromStringAndSize((const char *)bytes, bytes ? (Py_ssize_t)size : 0);
}

static PyObject *debug_info_tls_offset(struct debug_info *self, PyObject *Py_UNUSED(none))
{
    return PyLong_FromUnsignedLong(self->file ? elf_file_tls_offset(self->file) : 0);
}

static PyObject *debug_info_tls_segment(struct debug_info *self, PyObject *Py_UNUSED(none))
{
    const Elf64_Phdr *segment = self->file ? elf_file_segment(self->file, PT_TLS) : NULL;
    return Py_BuildValue("KK", segment ? segment->p_vaddr : 0, segment ? segment->p_memsz : 0);
}

static struct symbol_table table_named(struct elf_file *file, const char *name)
{
    return file ? elf_file_symbol_table(file, elf_file_section(file, name))
                : (struct symbol_table){0};
}

static PyObject *unversioned(const char *name)
{
    return recorded_text(name, strcspn(name, "@"));
}

static PyObject *debug_info_symbols(struct debug_info *self, PyObject *arguments)
{
    int is_dynamic, wanted;
    if (!PyArg_ParseTuple(arguments, "pi", &is_dynamic, &wanted))
        return NULL;
    struct symbol_table table =
        is_dynamic ? table_named(self->file, ".dynsym") : table_named(self->debug_file, ".symtab");
    PyObject *list = PyList_New(0);
    Elf64_Sym symbol;
    const char *name;
    for (size_t index = 0; list && (name = symbol_table_entry(&table, index, &symbol)); index++) {
        PyObject *is_global = ELF64_ST_BIND(symbol.st_info) == STB_LOCAL ? Py_False : Py_True;
        if (wanted == (symbol.st_shndx ? ELF64_ST_TYPE(symbol.st_info) : -1))
            append(&list, Py_BuildValue("NKOK", unversioned(name), symbol.st_value, is_global,
                                        symbol.st_size));
    }
    return list;
}

static void append_relocations(PyObject **list, struct elf_file *file, const char *section)
{
    struct symbol_table table = table_named(file, ".dynsym");
    Elf_Data *data = file ? elf_file_section_data(file, elf_file_section(file, section)) : NULL;
    Elf64_Rela slot;
    for (int index = 0; *list && gelf_getrela(data, index, &slot); index++) {
        Elf64_Sym symbol = {0};
        size_t number = ELF64_R_SYM(slot.r_info); /* A static program has no table. */
        const char *name = number ? symbol_table_entry(&table, number, &symbol) : "";
        unsigned type = ELF64_R_TYPE(slot.r_info);
        if (name && type != R_X86_64_RELATIVE)
            append(list, Py_BuildValue("KINLN", slot.r_offset, type, unversioned(name),
                                       symbol.st_value + slot.r_addend,
                                       PyBool_FromLong(name[0] && !symbol.st_shndx)));
    }
}

static PyObject *debug_info_relocations(struct debug_info *self, PyObject *Py_UNUSED(none))
{
    PyObject *list = PyList_New(0);
    append_relocations(&list, self->file, ".rela.dyn");
    append_relocations(&list, self->file, ".rela.plt");
    return list;
}

#define DWARF_ONE_KNOWN_DW_AT(suffix, value) {"AT_" #suffix, value},
#define DWARF_ONE_KNOWN_DW_ATE(suffix, value) {"ATE_" #suffix, value},
#define DWARF_ONE_KNOWN_DW_CC(suffix, value) {"CC_" #suffix, value},
#define DWARF_ONE_KNOWN_DW_DEFAULTED(suffix, value) {"DEFAULTED_" #suffix, value},
#define DWARF_ONE_KNOWN_DW_INL(suffix, value) {"INL_" #suffix, value},
#define DWARF_ONE_KNOWN_DW_LANG(suffix, value) {"LANG_" #suffix, value},
#define DWARF_ONE_KNOWN_DW_OP(suffix, value) {"OP_" #suffix, value},
#define DWARF_ONE_KNOWN_DW_TAG(suffix, value) {"TAG_" #suffix, value},

static PyObject *debug_info_constants(PyObject *Py_UNUSED(type), PyObject *Py_UNUSED(none))
{
    /* clang-format off */
    static const struct { const char *name; int value; } constants[] = {
        DWARF_ALL_KNOWN_DW_AT DWARF_ALL_KNOWN_DW_ATE DWARF_ALL_KNOWN_DW_CC
        DWARF_ALL_KNOWN_DW_DEFAULTED DWARF_ALL_KNOWN_DW_INL DWARF_ALL_KNOWN_DW_LANG
        DWARF_ALL_KNOWN_DW_OP DWARF_ALL_KNOWN_DW_TAG
    };
    /* clang-format on */
    PyObject *names = PyModule_New("DW");
    for (size_t index = 0; names && index < COUNT_OF(constants); index++) {
        if (PyModule_AddIntConstant(names, constants[index].name, constants[index].value) < 0)
            Py_CLEAR(names);
    }
    return names;
}

bool add_debug_info(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"units", (PyCFunction)debug_info_units, METH_NOARGS, NULL},
        {"function_at", (PyCFunction)debug_info_function_at, METH_VARARGS, NULL},
        {"tag_and_unit", (PyCFunction)debug_info_tag_and_unit, METH_O, NULL},
        {"attribute", (PyCFunction)debug_info_attribute, METH_VARARGS, NULL},
        {"children", (PyCFunction)debug_info_children, METH_VARARGS, NULL},
        {"qualified_name", (PyCFunction)debug_info_qualified_name, METH_O, NULL},
        {"start", (PyCFunction)debug_info_start, METH_O, NULL},
        {"ranges", (PyCFunction)debug_info_ranges, METH_O, NULL},
        {"locations", (PyCFunction)debug_info_locations, METH_VARARGS, NULL},
        {"frame_address", (PyCFunction)debug_info_frame_address, METH_VARARGS, NULL},
        {"files", (PyCFunction)debug_info_files, METH_O, NULL},
        {"rows", (PyCFunction)debug_info_rows, METH_O, NULL},
        {"code", (PyCFunction)debug_info_code, METH_VARARGS, NULL},
        {"tls_offset", (PyCFunction)debug_info_tls_offset, METH_NOARGS, NULL},
        {"tls_segment", (PyCFunction)debug_info_tls_segment, METH_NOARGS, NULL},
        {"symbols", (PyCFunction)debug_info_symbols, METH_VARARGS, NULL},
        {"relocations", (PyCFunction)debug_info_relocations, METH_NOARGS, NULL},
        {"constants", (PyCFunction)debug_info_constants, METH_NOARGS | METH_STATIC, NULL},
        {0},
    };
    return ADD_TYPE(module, "DebugInfo", debug_info, methods);
}
