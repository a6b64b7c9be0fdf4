/* usample-python: runs the shell's subcommands under the Python that it was built with. Nothing in
 * the environment or the current folder affects the interpreter, and it changes neither the
 * environment nor a signal's disposition, so `usample gdb` passes both on as they were. */
#include <Python.h>

#include <libgen.h>
#include <signal.h>
#include <stdio.h>

#include "support/memory.h"

static void check(PyStatus status)
{
    if (PyStatus_Exception(status))
        Py_ExitStatusException(status);
}

static void start_interpreter(const char *program, int argc, char **argv)
{
    PyPreConfig preconfig;
    PyPreConfig_InitIsolatedConfig(&preconfig);
    preconfig.utf8_mode = 1;
    check(Py_PreInitialize(&preconfig));

    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    config.site_import = 0;
    config.write_bytecode = 0;
    /* Otherwise it would take the library of the first python3 on PATH. */
    check(PyConfig_SetBytesString(&config, &config.home, PYTHON_HOME));
    check(PyConfig_SetBytesString(&config, &config.executable, program));
    check(PyConfig_SetBytesArgv(&config, argc, argv));
    /* Importing makes no garbage, so main starts the collector after that. */
    check(PyConfig_SetString(&config, &config.run_command,
                             L"import gc; gc.disable()\n"
                             L"from usample.shell.main import main; raise SystemExit(main())"));
    check(Py_InitializeFromConfig(&config));
    PyConfig_Clear(&config);
}

/* Importing `signal` makes Ctrl-C raise an exception, before our code is there to catch it. */
static void keep_interrupt_disposition(void)
{
    struct sigaction inherited;
    sigaction(SIGINT, NULL, &inherited);
    Py_XDECREF(PyImport_ImportModule("_signal"));
    sigaction(SIGINT, &inherited, NULL);
}

int main(int argc, char **argv)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    if (!program) {
        perror("usample: cannot find its own files through /proc/self/exe");
        return 1;
    }
    start_interpreter(program, argc, argv);
    keep_interrupt_disposition();

    AUTO_FREE char *packages = format_text("%s/python", dirname(program));
    PyObject *entry = PyUnicode_DecodeFSDefault(packages);
    ASSERT(entry && PyList_Insert(PySys_GetObject("path"), 0, entry) == 0);
    Py_DECREF(entry);
    return Py_RunMain();
}
