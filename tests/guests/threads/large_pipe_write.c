/* A write that is larger than the pipe waits for a reader in the same process. */
#include "threading.h"

static int ends[2];
static char sent[3 << 20], received[sizeof sent];

static void *drain(void *unused)
{
    for (size_t done = 0; done < sizeof received;) {
        ssize_t count = read(ends[0], received + done, sizeof received - done);
        CHECK(count > 0);
        done += count;
    }
    return NULL;
}

int main(void)
{
    for (size_t index = 0; index < sizeof sent; index++)
        sent[index] = index % 251;
    CHECK(pipe(ends) == 0);
    pthread_t thread = start_thread(drain, NULL);
    CHECK_EQUAL(write(ends[1], sent, sizeof sent), sizeof sent);
    join_thread(thread);
    CHECK(memcmp(sent, received, sizeof sent) == 0);
}
