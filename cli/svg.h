/* Drawing with Graphviz's dot program. */
#pragma once

/* Dies on failure, and then leaves `path` as it was. */
void write_svg(const char *dot_source, const char *path);
