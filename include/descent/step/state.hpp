#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "descent/core/parameters.hpp"
#include "descent/core/state.hpp"
#include "descent/step/kernel.hpp"
#include "descent/step/plan.hpp"
#include "descent/support/allocator.hpp"

namespace descent::detail {

/// The slots of a rule for one shape of x: inside the object if `Capacity` is known.
template <Real T, int Capacity = Eigen::Dynamic>
class State {
 public:
  /// A state of zeros. Each slot lies across cache lines as `like` does, so that one pass can align
  /// its packs in both.
  void resize(Shape shape, Index size, Index slot_count, const T* like = nullptr) {
    Index stride = size;
    if constexpr (on_heap) {
      constexpr Index line = cache_line / sizeof(T);
      offset_ = slot_count > 0
                    ? static_cast<Index>(reinterpret_cast<std::uintptr_t>(like) / sizeof(T) % line)
                    : 0;
      stride = (offset_ + stride + line - 1) / line * line;
      entries_ = Entries();  // first, so that the old state and the new are never both held
      entries_ = Entries(static_cast<std::size_t>(stride * slot_count));
    } else {
      clear();
    }
    shape_ = shape;
    size_ = size;
    stride_ = stride;
    slot_count_ = slot_count;
  }

  void clear() { std::fill(entries_.begin(), entries_.end(), T{0}); }

  /// Copies a state that may be stored the other way.
  template <int OtherCapacity>
  void assign(const State<T, OtherCapacity>& other) {
    if (!other.fits(other.shape())) return;
    resize(other.shape(), other.size(), other.arrays().count);
    for (Index k = 0; k < slot_count_; ++k) {
      std::copy_n(other.arrays()[k], size_, arrays()[k]);
    }
  }

  [[nodiscard]] Shape shape() const { return shape_; }

  /// Of each slot. It is less than that of x if other rules step some entries.
  [[nodiscard]] Index size() const { return size_; }

  /// False too if the entries have been moved away.
  [[nodiscard]] bool fits(Shape shape) const {
    return shape == shape_ && static_cast<Index>(entries_.size()) == stride_ * slot_count_;
  }

  Slots<T> arrays() { return {entries_.data() + offset_, stride_, slot_count_}; }
  [[nodiscard]] Slots<const T> arrays() const {
    return {entries_.data() + offset_, stride_, slot_count_};
  }

  /// Only the first `saved_count` slots are state. The others are workspace. `more` says whether
  /// further state follows, which a third number after the shape records.
  void remember(const StateVisitor& keep, const Plan<T>& plan, Index slot_count, Index saved_count,
                bool& more) {
    std::vector<std::int64_t> extents{shape_.rows, shape_.cols, 1};
    if (!more) extents.pop_back();
    keep(extents);
    more = extents.size() == 3 && extents[2] == 1;
    if (extents.size() != 2 && !more) keep.refuse("is damaged: its state has an impossible shape");
    const std::int64_t rows = extents[0];
    const std::int64_t cols = extents[1];
    const Shape shape{static_cast<Index>(rows), static_cast<Index>(cols)};
    if (rows < 0 || cols < 0 || rows > unlimited / (std::max<std::int64_t>)(cols, 1) ||
        (!on_heap && slot_count > 0 && shape.size() != Capacity / slot_count)) {
      keep.refuse("is damaged: its state has an impossible shape");
    }
    if (plan.least_size() > shape.size()) keep.refuse("is damaged: its groups lie outside its x");
    const Index size = plan.state_size(shape.size());
    if (slot_count == 0 && keep.is_loading()) resize(shape, size, 0);
    for (Index k = 0; k < saved_count; ++k) {
      // Nothing is allocated before the archive has seen that it holds a slot of this size.
      keep.archive().array(array_type<T>(), {size, 1}, [&](Shape saved) -> std::optional<void*> {
        if (saved.size() != size) return std::nullopt;
        if (!fits(shape)) resize(shape, size, slot_count);
        return arrays()[k];
      });
    }
  }

 private:
  static constexpr bool on_heap = Capacity == Eigen::Dynamic;
  using Entries = std::conditional_t<on_heap, std::vector<T, StateAllocator<T>>,
                                     std::array<T, on_heap ? 0 : std::size_t(Capacity)>>;

  Entries entries_{};
  Shape shape_{-1, -1};
  Index size_ = 0;
  Index offset_ = 0;
  Index stride_ = 0;
  Index slot_count_ = 0;
};

}  // namespace descent::detail
