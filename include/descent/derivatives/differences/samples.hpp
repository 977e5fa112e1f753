#pragma once

#include <algorithm>
#include <cmath>

#include "descent/derivatives/differences/differences.hpp"
#include "descent/linear/box.hpp"

namespace descent::detail {

/// A function that can be sampled around x, whatever the type of its parameters.
template <Real T>
struct Samples {
  using W = Wide<T>;

  FunctionRef<W()> f;  ///< the value at `probe`
  const T* x;
  T* probe;  ///< equals x between samples
  Index size;
  Box<T> box;
  W value;                        ///< f(x)
  W magnitude = std::abs(value);  ///< of the terms that were rounded to give it

  /// The error of one value, given the noise that was measured.
  [[nodiscard]] W error(W noise) const {
    return (std::max)(noise, Differences<T>::epsilon * magnitude);
  }

  /// The value with the entries from `begin` to `end` moved by `shift(i)`, as far as the box
  /// allows.
  template <class Shift>
  W shifted(Index begin, Index end, const Shift& shift) const {
    for (Index i = begin; i < end; ++i) probe[i] = moved(i, shift(i));
    const W result = f();
    std::copy(x + begin, x + end, probe + begin);
    return result;
  }
  [[nodiscard]] T moved(Index i, T shift) const {
    return std::clamp<T>(x[i] + shift, box.lowest(i), box.highest(i));
  }

  /// The value with one entry replaced.
  [[nodiscard]] W with_entry(Index i, T entry) const {
    probe[i] = entry;
    const W result = f();
    probe[i] = x[i];
    return result;
  }

  /// Returns `use(differences)` for variable i.
  template <class Use>
  auto along(Index i, W noise, const Use& use) const {
    const auto line = [&](T entry) { return with_entry(i, entry); };
    return use(Differences<T>{line, x[i], value, error(noise), box.lowest(i), box.highest(i)});
  }
};

}  // namespace descent::detail
