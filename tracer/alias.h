/* Which tensors of a trace share storage, so that a write to one is seen through the others.
 *
 * Each tensor has an alias, and a view's alias hangs below that of the tensor it was taken from. A
 * write gives the storage's owner a new node. Views are then made again from that node, when they
 * are next read. These calls abandon on failure. */
#pragma once

#include "ir/graph.h"

/* How an op's result relates to its first operand. */
typedef enum {
    SHARES_NOTHING,
    SHARES_ALWAYS,
    SHARES_BUT_DETACHED,
    SHARES_IF_STRIDES_ALLOW, /* reshape */
    SHARES_IF_ROW_MAJOR      /* contiguous */
} Sharing;

typedef struct Alias Alias;

/* The aliases that share storage, or may. */
typedef struct {
    Alias *origin;
    int64_t write_count;
    bool keeps_layout;      /* an output has the strides of eager mode, since the user chose them */
    LIST(Alias *) doubtful; /* those whose sharing depends on strides, and has no guard yet */
} Family;

struct Alias {
    int id;
    Family *family;
    Alias *parent;
    Sharing sharing;
    /* The views between these two say how to make the alias again. */
    NodeId first_node;
    NodeId first_parent_node;

    NodeId node;           /* what it held when it was last read or written */
    NodeId parent_node;    /* that this was made from */
    LIST(NodeId) versions; /* the nodes that a gradient tells apart, oldest first */
    int64_t seen_writes;
    bool is_bypassed; /* as_strided has read its elements through an ancestor */

    /* ---- alias_layout.c */
    const Shape *strides;
    const Size
        *obstacles; /* to sharing, which then needs this to be 0; of an origin, to its layout */
    bool is_copy;
    bool is_written_inside; /* of the aliases from this one down */
    bool is_written_outside;
    bool is_guarded;
};

/* `parent` is ignored for SHARES_NOTHING. */
Alias *alias_new(NodeId node, Alias *parent, Sharing sharing);
NodeId alias_read(Alias *alias);
/* `value` has the alias's dtype and shape. */
void alias_write(Alias *alias, NodeId value);

/* The alias whose storage this one is a view of. */
Alias *alias_owner(Alias *alias);
/* The alias as nothing but views of `owner_node`, which stands for its owner. */
NodeId alias_as_view_of(Alias *alias, NodeId owner_node);
/* Lists the alias and its ancestors up to `top`, that one first. The next call reuses the list. */
Alias **alias_path(Alias *alias, const Alias *top, int *count);

/* ---- alias_layout.c */

/* The strides that the tensor would have in eager mode, given that the guards hold. */
const Shape *alias_strides(Alias *alias);
/* Decides by the example whether each doubtful alias of the family is a view. */
void decide_sharing(Alias *written);
/* Guards those decisions that could change what this alias holds. */
void guard_sharing_around(Alias *alias);
/* Guards those that decide its strides. */
void guard_sharing_above(Alias *alias);

/* Above 0 where the strides are not row-major. */
const Size *obstacles_to_row_major(const Shape *shape, const Shape *strides);
/* Above 0 where the strides cannot express the new shape. */
const Size *obstacles_to_reshape(const Shape *from, const Shape *strides, const Shape *to);
/* Those of a tensor that is no view. */
Shape origin_strides(NodeId origin);
/* Those of a chain of views. */
Shape strides_through(NodeId view, NodeId base, const Shape *base_strides);

/* ---- alias_location.c. Unlike the calls above, these decide nothing about the aliases. */

typedef enum {
    LOCATE_EXAMPLE, /* the strides alone, as numbers */
    LOCATE_STRIDES, /* the strides alone, which a contiguous makes sure of */
    LOCATE_STORAGE  /* the offset and the owner too */
} Locating;

/* Where eager mode would put a tensor's elements. It may mention the inputs' strides. */
typedef struct {
    Placement placement;
    Alias *owner;
    const Size *doubt; /* the rest holds where this is 0, as it is in the example */
} Location;

Location alias_locate(Alias *alias, Locating what);
/* The same, with the doubt guarded. */
Location alias_locate_surely(Alias *alias, Locating what);
Layout example_layout(const Shape *shape, const Shape *strides);
/* Above 0 unless the elements lie without gaps, with the dimensions in that order. */
const Size *obstacles_to_order(const Shape *shape, const Shape *strides, const tj_dims *order);
/* The size without the inputs' strides and offsets, which guards tie to other sizes. */
const Size *settle_strides(const Size *size);
/* Guards that no two elements share an address, or gives false if some may in the example. */
bool assume_no_overlap(Alias *alias);
