/* A library for plugin_host.c. NUMBER tells its builds apart. */
#ifndef NUMBER
#define NUMBER 0
#endif

__thread int plugin_variable;

static int plugin_done(void)
{
    return plugin_variable;
}

int plugin_run(void)
{
    plugin_variable = NUMBER;
    return plugin_done();
}
