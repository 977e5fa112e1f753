#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include <type_traits>
#include <vector>

#include "descent/detail/step/sweep.hpp"
#include "descent/detail/support/allocator.hpp"
#include "descent/parameters.hpp"

namespace descent::detail {

/// The slots of a rule for one shape of x: inside the object if `Capacity` is known.
template <Real T, int Capacity = Eigen::Dynamic>
class State {
 public:
  /// A state of zeros.
  void resize(Shape shape, Index slot_count) {
    Index stride = shape.size();
    if constexpr (on_heap) {
      constexpr Index line = cache_line / sizeof(T);
      stride = (stride + line - 1) / line * line;
      entries_ = Entries(static_cast<std::size_t>(stride * slot_count));
    } else {
      clear();
    }
    shape_ = shape;
    stride_ = stride;
    slot_count_ = slot_count;
  }

  void clear() { std::fill(entries_.begin(), entries_.end(), T{0}); }

  /// Copies a state that may be stored the other way.
  template <int OtherCapacity>
  void assign(const State<T, OtherCapacity>& other) {
    if (!other.fits(other.shape())) return;
    resize(other.shape(), other.arrays().count);
    for (Index k = 0; k < slot_count_; ++k) {
      std::copy_n(other.arrays()[k], shape_.size(), arrays()[k]);
    }
  }

  [[nodiscard]] Shape shape() const { return shape_; }

  /// False too if the entries have been moved away.
  [[nodiscard]] bool fits(Shape shape) const {
    return shape == shape_ && static_cast<Index>(entries_.size()) == stride_ * slot_count_;
  }

  Slots<T> arrays() { return {entries_.data(), stride_, slot_count_}; }
  [[nodiscard]] Slots<const T> arrays() const { return {entries_.data(), stride_, slot_count_}; }

 private:
  static constexpr bool on_heap = Capacity == Eigen::Dynamic;
  using Entries = std::conditional_t<on_heap, std::vector<T, StateAllocator<T>>,
                                     std::array<T, on_heap ? 0 : std::size_t(Capacity)>>;

  Entries entries_{};
  Shape shape_{-1, -1};
  Index stride_ = 0;
  Index slot_count_ = 0;
};

}  // namespace descent::detail
