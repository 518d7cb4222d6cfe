/* The vocabulary of op bodies: each call adds primitives to the current trace, or abandons.
 * Broadcasting and promotion happen here and nowhere later. */
#pragma once

#include <tracejit/in_place.h>
#include <tracejit/ops.h>

#include "tracer/dispatch.h"
#include "tracer/guards.h"

/* ---- build.c: looking at nodes, and primitives. */

NodeId emit(Node node);
tj_dtype dtype_of(NodeId x);
tj_device device_of(NodeId x);
int rank_of(NodeId x);
/* With every equality assumed so far applied. */
Shape shape_of(NodeId x);
const Size *size_at(NodeId x, int dim);
const Size *number_as_size(int64_t value);
/* The example's sizes, for a message. */
const char *shape_text(const Shape *shape);
const char *describe(NodeId x);

/* A 0-d tensor counts as having one dimension, as in PyTorch. */
int wrap_dim(int64_t dim, int rank);
void require_rank_fits(int rank);
void require_float(NodeId x);
void require_inexact(NodeId x);
void require_dtype_of(NodeId x, NodeId operand, const char *role);
/* Refuses a value with dimensions, and casts any other to the dtype of x. */
NodeId number_for(NodeId x, NodeId value);
void require_valid_shape(const Shape *shape);

NodeId constant(tj_dtype dtype, double value);
NodeId integer(tj_dtype dtype, int64_t value);
NodeId size_as(tj_dtype dtype, const Size *size);
NodeId iota(const Size *count, tj_device device);
NodeId cast(NodeId x, tj_dtype dtype);
/* x itself if it is there already. */
NodeId to_device(NodeId x, tj_device device, bool non_blocking);
/* A narrow float as float32; anything else as it is. */
NodeId widen(NodeId x);
/* The reduced dimensions stay, at size 1. */
NodeId reduce(Op op, NodeId x, uint32_t dims);

/* Elementwise primitives on operands of one dtype, which are broadcast. These, `cast`, `reduce`
 * and `scan` work on the parts of complex operands. */
NodeId unary(Op op, NodeId x);
NodeId binary(Op op, NodeId a, NodeId b);
NodeId ternary(Op op, NodeId a, NodeId b, NodeId c);
/* x op number, and number op x. */
NodeId with_number(Op op, NodeId x, double number);
NodeId from_number(Op op, double number, NodeId x);
NodeId where(NodeId condition, NodeId a, NodeId b);
/* `number` where the condition holds, else x. */
NodeId replace_where(NodeId condition, double number, NodeId x);
NodeId both_are_nan(NodeId a, NodeId b);

/* ---- broadcast.c */

/* Gives false if the examples do not broadcast. */
bool broadcast_shapes(const Shape *a, const Shape *b, Shape *result);
/* Widens the shape to one that x broadcasts to as well, or refuses x. */
void broadcast_with(Shape *shape, NodeId x);
/* Gives false unless the example's shapes are equal, and otherwise guards that they stay so. */
bool assume_same_shape(const Shape *a, const Shape *b);
/* Refuses a shape that x does not broadcast to. */
NodeId expand(NodeId x, const Shape *shape);
/* A 0-d value in every element of a tensor on that device. */
NodeId repeat_scalar(NodeId value, const Shape *shape, tj_device device);
/* These two refuse dtypes that do not mix. */
tj_dtype promote_dtypes(tj_dtype a, tj_dtype b);
tj_dtype promote(const Operand *operands, int count);

/* ---- factories.c. Called before dispatch, since an eager body does not see a number's value. */

/* Gives `value`, or fails with NULL if it is a number that the dtype cannot hold. */
tj_tensor *storable(const char *function, tj_tensor *value, tj_dtype dtype);

/* ---- views.c. These take arguments that are already checked. */

NodeId reshape(NodeId x, const Shape *shape);
NodeId slice(NodeId x, int dim, const Size *start, const Size *length, int64_t step);
NodeId transpose(NodeId x, int dim0, int dim1);
NodeId unsqueeze(NodeId x, int dim);
NodeId drop_dims(NodeId x, uint32_t dims);
/* A vector along one dimension of a tensor of that rank. */
NodeId along(NodeId vector, int dim, int rank);
/* x, with no gradient. */
NodeId detach(NodeId x);

/* ---- regions.c: parts of a tensor, as views of its row-major positions. */

/* The region that is all of x. */
NodeId positions_of(NodeId x);
/* The views that lead from `base` to `view`, applied to `onto` instead. */
NodeId repeat_views(NodeId view, NodeId base, NodeId onto);
NodeId read_region(NodeId x, NodeId region);
NodeId assign(NodeId base, NodeId region, NodeId value);
/* `base` as it is once `view`, a chain of views of it, has been given `value`. */
NodeId assign_view(NodeId base, NodeId view, NodeId value);
/* The index and the source have one shape. */
NodeId scatter(NodeId base, int dim, NodeId index, NodeId source, Combine combine);
NodeId scatter_assuming(Indices indices, NodeId base, int dim, NodeId index, NodeId source,
                        Combine combine);
/* It is `value`, but its gradient goes to `carrier`. */
NodeId surrogate(NodeId value, NodeId carrier);

/* ---- indexing.c, reductions.c, layers.c and matmul.c */

NodeId at_least_vector(NodeId x);
/* As int64; refuses what is not int32 or int64. */
NodeId as_index(NodeId index);
/* Whether the index has the rank of x, and is no larger beside `ignored_dim`. */
bool index_fits_within(NodeId index, NodeId x, int ignored_dim);
NodeId gather(NodeId x, int dim, NodeId index);
NodeId index_select(NodeId x, int dim, NodeId index);
/* As in PyTorch, an empty list means every dimension. */
uint32_t chosen_dims(const tj_dims *list, int rank);
/* The product of those sizes. */
const Size *count_reduced(NodeId x, uint32_t dims);
void require_elements(NodeId x, uint32_t dims);
NodeId position_of_extreme(Op op, NodeId x, uint32_t dims);
NodeId reduce_mean(NodeId x, uint32_t dims);
/* For an x whose maximum has been subtracted. */
NodeId log_of_summed_exp(NodeId x, uint32_t dims);
/* `dtype` is the operands', or float32 to leave a narrow product unrounded. */
NodeId matmul(NodeId a, NodeId b, tj_dtype dtype);

/* ---- advanced_index.c, rearrange.c, scans.c and statistics.c */

/* x[indices] is index_select(view, dim, index). A bad index stays out of range. */
typedef struct {
    NodeId view; /* of x, with the indexed dimensions merged into one */
    int dim;
    NodeId index;
} Selection;

/* As int64, with a negative index counted from the end. */
NodeId wrap_index(NodeId index, const Size *size);
Selection resolve_indices(NodeId x, const Operand *indices, int count);
/* For an x that is not negative. */
NodeId power_of_magnitude(NodeId x, double exponent);
/* The vector norm. The reduced dimensions stay, at size 1. */
NodeId norm_of(NodeId x, double ord, uint32_t dims);
NodeId flip(NodeId x, int dim);
/* `op` is OP_CUMSUM or OP_CUMPROD. */
NodeId scan(Op op, NodeId x, int dim);
/* Stores both results, or NULL for both, in those places that are not NULL. */
tj_status deliver_pair(tj_tensor *first, tj_tensor *second, tj_tensor **values,
                       tj_tensor **indices);

/* ---- sort.c and masks.c */

/* In the same order, as a dtype that the sorting primitives take. */
NodeId sortable(NodeId x);
NodeId argsort(NodeId x, int dim, bool descending);
NodeId as_vector(NodeId x);
/* For `tallies`, the running count of a vector's true elements: how many there are. */
tj_size count_tallied(const char *op, tj_tensor *tallies);
/* Where those `count` elements are. */
NodeId tallied_positions(NodeId tallies, const Size *count);
/* Splits row-major positions among the first `count` dimensions of x into a coordinate for each. */
void unravel(NodeId positions, NodeId x, int count, NodeId *coordinates);
/* Copies up to TJ_MAX_RANK indices of x, with the coordinates of what each mask picks in the mask's
 * place. Gives their number, or fails with 0. */
size_t replace_masks(const char *op, tj_tensor *x, tj_tensor *const *indices, size_t count,
                     tj_tensor **plain);
/* Refuses a mask that does not have x's sizes from `dim` on. */
void require_mask_fits(NodeId x, int dim, NodeId mask);

/* ---- closeness.c, factories.c and transfers.c, on tensors. NULL passes through. */

/* Refuses all but a dense tensor or a number. */
tj_status check_dense(const char *name, const tj_tensor *x);
/* In a trace, the answer is guarded. */
bool have_one_shape(const tj_tensor *a, const tj_tensor *b);
/* tj_empty, with another op's name. */
tj_tensor *new_empty(const char *name, tj_shape shape, tj_options options);
/* tj_cast, with another op's name. */
tj_tensor *convert_dtype(const char *name, tj_tensor *x, tj_dtype dtype);
/* For the result of a factory. A graph has no pinned values. */
tj_tensor *pin_if_asked(tj_tensor *x, tj_options options);
/* tj_copy_, for tensors on two devices. */
tj_tensor *copy_across_devices(tj_tensor *x, tj_tensor *source);
