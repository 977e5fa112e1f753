#pragma once

#include <array>
#include <cstddef>
#include <cstring>

#include "descent/support/allocator.hpp"

// Memory for the solvers, which know a problem's size only at run time. The typed side lends them
// as much of the stack as a fixed size needs, and the heap takes what does not fit.

namespace descent::detail {

/// How many numbers fill a cache line, which is also the widest register.
template <Real T>
inline constexpr Index line_size = cache_line / sizeof(T);

template <Real T>
constexpr Index whole_lines(Index count) {
  return (count + line_size<T> - 1) / line_size<T> * line_size<T>;
}

/// Borrowed columns of numbers. Each starts on a cache line if it is long enough to gain from that.
template <Real T>
struct ColumnView {
  static constexpr Index stride_for(Index rows) {
    return rows < line_size<T> ? rows : whole_lines<T>(rows);
  }
  static constexpr Index cells_for(Index rows, Index columns) {
    constexpr Index unit = array_alignment / sizeof(T);
    return ((stride_for(rows) * columns) + unit - 1) / unit * unit;
  }

  /// The columns that start at `next`, which moves past them.
  static ColumnView take(T*& next, Index rows, Index columns) {
    const ColumnView view{next, stride_for(rows)};
    next += cells_for(rows, columns);
    return view;
  }

  T* operator[](Index column) const { return cells + (column * stride); }

  T* cells = nullptr;
  Index stride = 0;
};

/// The part of a borrowed block that no Table has taken.
struct Workspace {
  std::byte* next = nullptr;
  std::byte* end = nullptr;
};

template <std::size_t Bytes>
class StackWorkspace : public Workspace {
 public:
  // NOLINTNEXTLINE(*-member-init): cells are written before they are read
  StackWorkspace() {
    next = block_.data();
    end = next + Bytes;
  }
  StackWorkspace(const StackWorkspace&) = delete;
  StackWorkspace& operator=(const StackWorkspace&) = delete;
  ~StackWorkspace() = default;

 private:
  alignas(array_alignment) std::array<std::byte, Bytes> block_;
};

/// What a workspace needs for `columns` columns of `rows` numbers, divided among `tables` tables.
template <Real T>
constexpr std::size_t workspace_for(Index rows, Index columns, Index tables) {
  return static_cast<std::size_t>(ColumnView<T>::cells_for(rows, columns)) * sizeof(T) +
         (static_cast<std::size_t>(tables) * array_alignment);
}

/// Columns that are not initialized, from a workspace or else from the heap.
template <Real T>
class Table : public ColumnView<T> {
 public:
  DESCENT_NOINLINE Table(Workspace& workspace, Index rows, Index columns = 1)
      : count_(static_cast<std::size_t>(this->cells_for(rows, columns))) {
    this->stride = this->stride_for(rows);
    if (count_ * sizeof(T) <= static_cast<std::size_t>(workspace.end - workspace.next)) {
      workspace_ = &workspace;
      this->cells = reinterpret_cast<T*>(workspace.next);
      workspace.next += count_ * sizeof(T);
    } else {
      this->cells = StateAllocator<T>().allocate(count_);
    }
  }
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  /// A workspace gets back only the table that it gave last.
  DESCENT_NOINLINE ~Table() {
    if (workspace_ == nullptr) {
      StateAllocator<T>().deallocate(this->cells, count_);
    } else if (workspace_->next == reinterpret_cast<std::byte*>(this->cells + count_)) {
      workspace_->next -= count_ * sizeof(T);
    }
  }

 private:
  std::size_t count_;
  Workspace* workspace_ = nullptr;
};

/// Numbers that outlive a run: up to `Inside` of them in the object, and more on the heap.
template <Real T, Index Inside>
class Buffer {
 public:
  // NOLINTNEXTLINE(*-member-init, *-equals-default): cells are written before they are read
  Buffer() {}
  Buffer(const Buffer& other) { *this = other; }  // NOLINT(*-member-init)
  Buffer& operator=(const Buffer& other) {
    if (this != &other) std::memcpy(resize(other.size_), other.cells_, other.bytes());
    return *this;
  }
  ~Buffer() { release(); }

  /// Keeps the contents only if the size is the same.
  T* resize(Index size) {
    if (size == size_) return cells_;
    T* const cells = size > Inside ? StateAllocator<T>().allocate(static_cast<std::size_t>(size))
                                   : inside_.data();
    release();
    size_ = size;
    return cells_ = cells;
  }

 private:
  [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(size_) * sizeof(T); }

  void release() {
    if (size_ > Inside) StateAllocator<T>().deallocate(cells_, static_cast<std::size_t>(size_));
  }

  alignas(array_alignment) std::array<T, static_cast<std::size_t>(Inside) + 1> inside_;
  T* cells_ = inside_.data();
  Index size_ = 0;
};

}  // namespace descent::detail
