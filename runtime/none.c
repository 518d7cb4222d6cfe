/* Only TJ_NONE's address is ever used. A program's copy relocation records the symbol's size, so it
 * is defined apart from the real tensor, whose size may change. */
#include <tracejit/tensor.h>

struct tj_tensor {
    _Alignas(8) char unused;
};

tj_tensor tj_none_object;

tj_tensor *tj_none(void) {
    return TJ_NONE;
}
