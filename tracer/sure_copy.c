#include "tracer/sure_copy.h"

#include <tracejit/in_place.h>

#include "runtime/copy.h"
#include "runtime/error.h"
#include "tracer/journal.h"

tj_status copy_surely(tj_tensor *to, tj_tensor *from) {
    if (journal_note(to) != TJ_OK) {
        return tj_error_status();
    }
    Error *latch = error_latch(NULL);
    tj_status status = tj_copy_(to, from) ? TJ_OK : tj_error_status();
    error_latch(latch);
    if (status == TJ_NO_MEMORY && to->device.type != TJ_META) {
        return copy_piece_by_piece(to, from);
    }
    return status == TJ_OK ? TJ_OK : fail(status, "%s", tj_error_message());
}
