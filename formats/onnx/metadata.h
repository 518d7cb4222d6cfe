/* What an exported model says in its metadata, and the importer reads back. */
#pragma once

/* The text of a graph with the model's inputs, their examples and its guards, and no work. */
#define GUARDS_KEY "tracejit.guards"
/* The name of the last output, if that only tells whether every value guard held. */
#define VALUE_GUARDS_KEY "tracejit.value_guards"
