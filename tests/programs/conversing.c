/* A program for tests to signal and kill at known points. It says "ready PID", names each signal
 * that it catches, and obeys the characters on its standard input. */
#include "check.h"

static void name_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    char line[] = "signal 00 value 0\n";
    line[7] += number / 10;
    line[8] += number % 10;
    line[16] += info->si_code == SI_QUEUE ? info->si_value.sival_int : 0;
    CHECK(write(1, line, strlen(line)) > 0);
}

/* Reads more than a recording's buffers hold, in a form that cannot be compressed. */
static void read_noise(void)
{
    static char noise[1 << 16];
    int fd = open("/dev/urandom", O_RDONLY);
    for (int round = 0; round < 100; round++)
        CHECK_EQUAL(read(fd, noise, sizeof noise), sizeof noise);
    CHECK(close(fd) == 0);
}

int main(int count, char **words)
{
    for (int index = 1; index < count; index++)
        handle_signal(atoi(words[index]), name_signal, SA_RESTART);
    SAY("ready %d\n", getpid());
    for (char order; read(0, &order, 1) == 1;) {
        if (order == 'n')
            read_noise();
        if (order == 'c')
            CHECK(close(0) == 0 && close(1) == 0 && pause());
        if (order == 'f' && checked_fork() > 0)
            return 3;
        SAY("did %c\n", order);
        for (volatile long spins = 0; order == 's';)
            spins++;
    }
    SAY("finished\n");
    return 0;
}
