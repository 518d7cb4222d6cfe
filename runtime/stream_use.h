/* Ordering streams with events, and tracking the queued work that still uses a block of memory. */
#pragma once

#include <tracejit/error.h>

/* Later work on `waiting` starts after what `awaited` holds now. */
tj_status stream_queue_wait(int index, void *waiting, void *awaited);

/* NULL is no use at all. */
typedef struct StreamUse *StreamUses;

/* Any thread may call these two while the block is in use. The first covers all that the stream is
 * given until stream_uses_close; the second, what the current stream holds now. */
tj_status stream_uses_open(StreamUses *uses, int index, void *stream);
tj_status stream_uses_mark(StreamUses *uses, int index);

/* The rest are for the block's only owner, and raise nothing. */
void stream_uses_close(StreamUses *uses);
/* These two take closed uses, and forget those that are over. */
bool stream_uses_are_over(StreamUses *uses);
void stream_uses_wait(StreamUses *uses);
