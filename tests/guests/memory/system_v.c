/* A System V segment keeps its content between attachments, and two of them are one memory. */
#include <sys/shm.h>

#include "memory.h"

int main(void)
{
    int id = shmget(IPC_PRIVATE, 3 * PAGE - 1, 0600);
    REQUIRE(id >= 0);
    char *first = shmat(id, NULL, 0);
    CHECK(first != (char *)-1);
    store(first + 2 * PAGE, 1);
    CHECK(shmdt(first) == 0 && !is_mapped(first));
    CHECK(shmat(id, first + 5, SHM_RND) == first);
    CHECK(shmctl(id, IPC_RMID, NULL) == 0);
    SEE(first + 2 * PAGE, 1);

    char *second = map_pages(3, PROT_NONE);
    CHECK_FAILS(shmat(id, second, 0), EINVAL);
    CHECK(shmat(id, second, SHM_REMAP | SHM_RDONLY) == second);
    store(first, 2);
    SEE(second, 2);
    CHECK_EQUAL(fault_of(second, PROT_WRITE), SIGSEGV);

    CHECK_FAILS(shmdt(first + PAGE), EINVAL);
    CHECK(munmap(first + PAGE, PAGE) == 0 && shmdt(first) == 0);
    CHECK(!is_mapped(first + 2 * PAGE));
    SEE(second + 2 * PAGE, 1);
}
