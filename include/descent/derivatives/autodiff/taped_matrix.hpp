#pragma once

#include <cstddef>
#include <vector>

#include "descent/derivatives/autodiff/active.hpp"
#include "descent/derivatives/autodiff/shared_recording.hpp"
#include "descent/linear/matrix_view.hpp"
#include "descent/support/allocator.hpp"

namespace descent::detail::ad {

/// At least `count` entries of storage that never shrinks.
template <class Vector>
auto* grown(Vector& storage, Index count) {
  if (std::ssize(storage) < count) storage.resize(static_cast<std::size_t>(count));
  return storage.data();
}

/// A tape's column-major copy of a part of a matrix, which may be a temporary or change before the
/// reverse sweep.
template <Real T>
class TapedMatrix {
  using Number = Active<TapeLink<T>>;

 public:
  [[nodiscard]] Part part() const { return part_; }
  [[nodiscard]] bool is_data() const { return is_data_; }
  /// Whether an entry has the singular flag.
  [[nodiscard]] bool is_singular() const { return is_singular_; }
  /// Outside the part they are arbitrary.
  [[nodiscard]] MatrixView<T> values() { return {values_.data(), rows_, cols_}; }
  /// If the part is the whole.
  [[nodiscard]] MatrixView<TapeLink<T>> links() { return {links_.data(), rows_, cols_}; }

  template <class E>
  void assign(const MatrixView<const E>& matrix, Part part) {
    T* const values = grown(values_, matrix.rows * matrix.cols);
    const Index count = matrix.rows * (part == Part::all ? matrix.cols : (matrix.cols / 2) + 1);
    [[maybe_unused]] TapeLink<T>* link = grown(links_, Passive<E> ? 0 : count);
    rows_ = matrix.rows;
    cols_ = matrix.cols;
    part_ = part;
    is_data_ = Passive<E>;
    is_singular_ = false;
    if constexpr (std::same_as<E, T>) {
      if (matrix.row_step == 1) {
        for (Index j = 0; j < cols_; ++j) std::copy_n(&matrix(0, j), rows_, values + (j * rows_));
        return;
      }
    }
    Stamp stamps = 0;
    for_each_entry(part, rows_, cols_, [&](Index i, Index j) DESCENT_INLINE_LAMBDA {
      const E entry = matrix(i, j);
      values[(j * matrix.rows) + i] = value_as<Number>(entry);
      if constexpr (!Passive<E>) {
        *link++ = entry.derivative();
        stamps |= entry.derivative().stamp();
      }
    });
    is_singular_ = (stamps & singular_flag) != 0;
    cursor<T>().tape->add_operand_stamps(stamps);
  }

  template <class E>
  [[nodiscard]] bool equals(const MatrixView<const E>& matrix, Part part) const {
    if (rows_ != matrix.rows || cols_ != matrix.cols) return false;
    if (part_ != part || is_data_ != Passive<E>) return false;
    [[maybe_unused]] const TapeLink<T>* link = links_.data();
    for (Index j = 0; j < cols_; ++j) {
      const auto [begin, end] = rows_of(part, rows_, j);
      for (Index i = begin; i < end; ++i) {
        if (values_.data()[(j * rows_) + i] != value_as<Number>(matrix(i, j))) return false;
        if constexpr (!Passive<E>) {
          if (*link++ != matrix(i, j).derivative()) return false;
        }
      }
    }
    return true;
  }

  /// Passes the adjoint of the matrix, times a sign, to the nodes of its entries.
  void pass(const MatrixView<T>& adjoint, T sign, T* adjoints) const {
    const TapeLink<T>* link = links_.data();
    for_each_entry(part_, rows_, cols_, [&](Index i, Index j) DESCENT_INLINE_LAMBDA {
      // The constants that a ReLU leaves would all wait for one another at node 0.
      T* const to[]{adjoints + link->node(), &adjoint(i, j)};
      *to[link->key == 0] += chain(link->scale, sign * adjoint(i, j));
      ++link;
    });
    if (!is_singular_) return;
    // A zero adjoint may be a zero slope, as for Aᵀ A at A = 0.
    link = links_.data();
    for_each_entry(part_, rows_, cols_, [&](Index i, Index j) {
      if (adjoint(i, j) == 0) adjoints[link->node()] += link->times_zero_slope(false).scale;
      ++link;
    });
  }

 private:
  std::vector<T, StateAllocator<T>> values_;
  std::vector<TapeLink<T>> links_;  // of the part alone
  Index rows_ = 0;
  Index cols_ = 0;
  Part part_ = Part::all;
  bool is_data_ = true;
  bool is_singular_ = false;
};

}  // namespace descent::detail::ad
