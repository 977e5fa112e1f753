#pragma once

#include <Eigen/Core>
#include <cstddef>
#include <vector>

#include "descent/derivatives/autodiff/tape.hpp"
#include "descent/derivatives/autodiff/traits.hpp"

namespace descent::detail::ad {

template <Real T>
using PlainMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor>;

/// A borrowed plain matrix in either storage order.
template <Real T>
struct MatrixView {
  const T* data;
  Index rows;
  Index cols;
  bool row_major;

  [[nodiscard]] MatrixView transpose() const { return {data, cols, rows, !row_major}; }
  /// The matrix if it is column-major, else its transpose.
  [[nodiscard]] auto stored() const {
    return PlainMatrix<T>::Map(data, row_major ? cols : rows, row_major ? rows : cols);
  }
  T operator()(Index i, Index j) const { return data[row_major ? (i * cols) + j : (j * rows) + i]; }
};

/// A tape's copy of a factor, which may be a temporary or change before the reverse sweep.
template <Real T>
class TapedMatrix {
 public:
  [[nodiscard]] MatrixView<T> view() const { return {values_.data(), rows_, cols_, row_major_}; }

  /// Column by column. Data has none.
  [[nodiscard]] const std::vector<TapeLink<T>>& links() const { return links_; }

  template <class E>
  void assign(const E& matrix) {
    rows_ = matrix.rows();
    cols_ = matrix.cols();
    row_major_ = keeps_rows<E>;
    const auto& source = in_storage_order(matrix);
    values_.resize(source.rows(), source.cols());
    links_.resize(link_count(matrix));
    if constexpr (ActiveExpression<E>) {
      TapeLink<T>* link = links_.data();
      Stamp stamps = 0;
      for (Index j = 0; j < cols_; ++j) {
        for (Index i = 0; i < rows_; ++i) {
          const auto& entry = source.coeff(i, j);
          values_.coeffRef(i, j) = entry.value();
          *link++ = entry.derivative();
          stamps |= entry.derivative().stamp();
        }
      }
      cursor<T>().tape->add_operand_stamps(stamps);
    } else {
      values_ = source.template cast<T>();
    }
  }

  template <class E>
  [[nodiscard]] bool equals(const E& matrix) const {
    if (rows_ != matrix.rows() || cols_ != matrix.cols()) return false;
    if (row_major_ != keeps_rows<E> || links_.size() != link_count(matrix)) return false;
    const auto& source = in_storage_order(matrix);
    [[maybe_unused]] const TapeLink<T>* link = links_.data();
    for (Index j = 0; j < source.cols(); ++j) {
      for (Index i = 0; i < source.rows(); ++i) {
        const auto& entry = source.coeff(i, j);
        if (values_.coeff(i, j) != value_as<Active<TapeLink<T>>>(entry)) return false;
        if constexpr (ActiveExpression<E>) {
          if (*link++ != entry.derivative()) return false;
        }
      }
    }
    return true;
  }

 private:
  /// Data is copied in the order in which it lies.
  template <class E>
  static constexpr bool keeps_rows = !ActiveExpression<E> && E::IsRowMajor != 0;

  template <class E>
  static decltype(auto) in_storage_order(const E& matrix) {
    if constexpr (keeps_rows<E>) {
      return matrix.transpose();
    } else {
      return matrix;
    }
  }

  template <class E>
  static std::size_t link_count(const E& matrix) {
    return ActiveExpression<E> ? static_cast<std::size_t>(matrix.size()) : 0;
  }

  PlainMatrix<T> values_;
  std::vector<TapeLink<T>> links_;
  Index rows_ = 0;
  Index cols_ = 0;
  bool row_major_ = false;
};

}  // namespace descent::detail::ad
