/* Memory that the guest has mapped twice. A replay really shares it between those mappings, and
 * notes that in their flags; mappings_unshare is here too. */
#pragma once

#include "bbcount/guest/space.h"
#include "support/error.h"

/* For a shared mapping that has just been made and filled: wherever an older one shows the same
 * pages, it comes to show the older one's memory. */
struct error *aliases_join(const struct mapping *added);
