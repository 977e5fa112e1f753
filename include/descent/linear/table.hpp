#pragma once

#include <array>
#include <cstddef>
#include <cstring>

#include "descent/support/allocator.hpp"

namespace descent::detail {

/// How many numbers fill a cache line, which is also the widest register.
template <Real T>
inline constexpr Index line_size = cache_line / sizeof(T);

/// Columns of numbers, each starting on a cache line if it is long enough to gain from that. Up to
/// `Rows` by `Columns` they lie inside the object; beyond, or if `Rows` is negative, on the heap.
template <Real T, Index Rows, Index Columns>
class Table {
 public:
  // NOLINTNEXTLINE(*-member-init, *-equals-default): cells are written before they are read
  Table() {}
  Table(Index rows, Index columns) { resize(rows, columns); }
  Table(const Table& other) { copy(other); }
  Table& operator=(const Table& other) {
    if (this != &other) copy(other);
    return *this;
  }
  ~Table() { release(); }

  /// Leaves the contents undefined.
  void resize(Index rows, Index columns) {
    if (const Index count = stride_for(rows) * columns; count > room_) {
      T* cells = StateAllocator<T>().allocate(static_cast<std::size_t>(count));
      release();
      cells_ = cells;
      room_ = count;
    }
    stride_ = stride_for(rows);
    columns_ = columns;
  }

  T* operator[](Index column) { return cells_ + (column * stride_); }
  const T* operator[](Index column) const { return cells_ + (column * stride_); }
  [[nodiscard]] Index stride() const { return stride_; }

 private:
  static constexpr Index stride_for(Index rows) {
    return rows < line_size<T> ? rows : (rows + line_size<T> - 1) / line_size<T> * line_size<T>;
  }
  static constexpr Index inside_size = Rows < 0 ? 0 : stride_for(Rows) * Columns;

  void copy(const Table& other) {
    resize(other.stride_, other.columns_);
    std::memcpy(cells_, other.cells_, static_cast<std::size_t>(stride_ * columns_) * sizeof(T));
  }
  void release() {
    if (room_ > inside_size)
      StateAllocator<T>().deallocate(cells_, static_cast<std::size_t>(room_));
  }

  alignas(cache_line) std::array<T, static_cast<std::size_t>(inside_size) + 1> inside_;
  T* cells_ = inside_.data();
  Index room_ = inside_size;
  Index stride_ = 0;
  Index columns_ = 0;
};

}  // namespace descent::detail
