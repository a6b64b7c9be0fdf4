/* system and popen run pipelines, whose output is replayed in order. */
#include "check.h"

int main(void)
{
    SAY("first\n");
    CHECK_EQUAL(WEXITSTATUS(system("echo second | tr a-z A-Z; echo third >&2; exit 4")), 4);
    char line[16];
    FILE *output = popen("yes | head -n 1", "r");
    CHECK(fgets(line, sizeof line, output));
    CHECK_EQUAL(pclose(output), 0);
    SAY("%s", line);
}
