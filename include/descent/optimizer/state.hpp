#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <new>
#include <type_traits>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "descent/kernel/sweep.hpp"
#include "descent/parameters.hpp"

namespace descent::detail {

inline constexpr std::size_t cache_line = 64;

/// Aligns to cache lines, and puts large arrays on huge pages where the system has them.
template <Real T>
struct StateAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name
  static constexpr std::size_t huge_page = std::size_t{2} << 20U;

  StateAllocator() = default;
  template <Real Other>
  StateAllocator(const StateAllocator<Other>& /*other*/) {}

  static bool is_large(std::size_t count) { return count * sizeof(T) >= 2 * huge_page; }
  static std::align_val_t alignment(std::size_t count) {
    return std::align_val_t{is_large(count) ? huge_page : cache_line};
  }

  T* allocate(std::size_t count) {
    void* memory = ::operator new(count * sizeof(T), alignment(count));
#ifdef MADV_HUGEPAGE
    if (is_large(count)) madvise(memory, count * sizeof(T), MADV_HUGEPAGE);  // only a hint
#endif
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, std::size_t count) { ::operator delete(memory, alignment(count)); }
  bool operator==(const StateAllocator&) const = default;
};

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
    resize(other.shape(), other.slots().count);
    for (Index k = 0; k < slot_count_; ++k) {
      std::copy_n(other.slots()[k], shape_.size(), slots()[k]);
    }
  }

  [[nodiscard]] Shape shape() const { return shape_; }

  /// False too if the entries have been moved away.
  [[nodiscard]] bool fits(Shape shape) const {
    return shape == shape_ && static_cast<Index>(entries_.size()) == stride_ * slot_count_;
  }

  Slots<T> slots() { return {entries_.data(), stride_, slot_count_}; }
  [[nodiscard]] Slots<const T> slots() const { return {entries_.data(), stride_, slot_count_}; }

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
