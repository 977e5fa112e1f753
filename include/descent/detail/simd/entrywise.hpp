#pragma once

#include "descent/detail/simd/instruction_set.hpp"

namespace descent::detail {

/// Sets `out[i] = formula(inputs[i]...)`, a pack at a time. `out` may be one of the inputs.
template <Extent E, Real T, class Formula, std::same_as<T>... Inputs>
void entrywise(Index size, T* out, Formula formula, const Inputs*... inputs) {
  dispatch<T, E>([&]<class P>() DESCENT_INLINE_LAMBDA {
    const Formula local = formula;  // which no store can alias
    Index at = 0;
    for (; at + P::width <= size; at += P::width) local(P::load(inputs + at)...).store(out + at);
    if (at < size) local(P::load(inputs + at, size - at)...).store(out + at, size - at);
  });
}

}  // namespace descent::detail
