/* Gives the guest the vDSO that is built from bbcount/vdso/. */
#pragma once

#include <stdint.h>

/* Returns its address, or a negative error number. */
int64_t vdso_map(void);
