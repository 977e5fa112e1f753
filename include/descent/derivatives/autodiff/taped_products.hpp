#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <memory>
#include <vector>

#include "descent/derivatives/autodiff/taped_matrix.hpp"

namespace descent::detail::ad {

/// The matrix products on a tape. C = A B is computed in plain numbers, and so are its adjoints
/// Ā = C̄ Bᵀ and B̄ = Aᵀ C̄.
template <Real T>
class TapedProducts final : public MatrixOperations<T> {
  using Matrix = PlainMatrix<T>;
  using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;
  using Factor = MatrixView<T>;

 public:
  /// Those of the tape that this thread records on.
  static TapedProducts& current() {
    auto& matrices = cursor<T>().tape->matrices;
    if (!matrices) matrices = std::make_unique<TapedProducts>();
    return static_cast<TapedProducts&>(*matrices);
  }

  /// Calls `store(i, j, entry)` for each entry of lhs × rhs.
  template <class Lhs, class Rhs, class Store>
  void record(const Lhs& lhs, const Rhs& rhs, const Store& store) {
    // Eigen's kernel for two matrices is slow to compile, so only such a product asks for it.
    if constexpr (Lhs::RowsAtCompileTime != 1 && Rhs::ColsAtCompileTime != 1) {
      multiply_matrices_ = &multiply_matrices;
    }
    const Product product{keep(lhs), keep(rhs)};
    const Index rows = lhs.rows();
    const Index cols = rhs.cols();
    const auto count = static_cast<std::size_t>(rows * cols);
    Tape<T>::make_room(count);
    std::size_t node = cursor<T>().size;
    products_.push_back(product);
    this->results.push_back({node, node + count});
    cursor<T>().size += count;

    const Cursor<T> at = cursor<T>();
    const T* value = multiply(operands_[product.lhs].view(), operands_[product.rhs].view());
    for (Index j = 0; j < cols; ++j) {
      for (Index i = 0; i < rows; ++i) {
        store(i, j, Active<TapeLink<T>>(*value++, at.link(node++)));
      }
    }
  }

  void clear() override {
    this->results.clear();
    products_.clear();
    operand_count_ = 0;
  }

  void propagate(std::size_t operation, T* adjoints, bool guarded) override {
    const auto [lhs, rhs] = products_[operation];
    const Factor a = operands_[lhs].view();
    const Factor b = operands_[rhs].view();
    const Factor c{adjoints + this->results[operation].begin, a.rows, b.cols, false};
    const auto pass_to = [&](const TapedMatrix<T>& operand, Factor left, Factor right) {
      if (operand.links().empty()) return;
      const T* adjoint = guarded ? multiply_guarded(left, right) : multiply(left, right);
      for (const TapeLink<T>& link : operand.links()) {
        adjoints[link.node()] += chain(link.scale, *adjoint++);
      }
    };
    pass_to(operands_[lhs], c, b.transpose());
    pass_to(operands_[rhs], a.transpose(), c);
  }

 private:
  struct Product {
    std::size_t lhs;
    std::size_t rhs;
  };

  /// A simulation multiplies by the same few matrices at every step, and they are kept once.
  static constexpr std::size_t products_searched = 16;

  template <class E>
  std::size_t keep(const E& matrix) {
    const std::size_t searched = (std::min)(products_.size(), products_searched);
    for (std::size_t age = 1; age <= searched; ++age) {
      const auto [lhs, rhs] = products_[products_.size() - age];
      if (operands_[lhs].equals(matrix)) return lhs;
      if (operands_[rhs].equals(matrix)) return rhs;
    }
    if (operand_count_ == operands_.size()) operands_.emplace_back();
    operands_[operand_count_].assign(matrix);
    return operand_count_++;
  }

  Eigen::Map<Matrix> scratch(Index rows, Index cols) {
    if (scratch_.size() < rows * cols) scratch_.resize(rows * cols);
    return {scratch_.data(), rows, cols};
  }

  /// a b column by column, valid until the next product.
  const T* multiply(Factor a, Factor b) {
    if (a.rows == 1 && b.cols != 1) return multiply(b.transpose(), a.transpose());
    Eigen::Map<Matrix> c = scratch(a.rows, b.cols);
    if (a.cols == 1) {
      c.noalias() = Vector::Map(a.data, a.rows) * Vector::Map(b.data, b.cols).transpose();
    } else if (b.cols != 1) {
      multiply_matrices_(a, b, c);
    } else if (a.row_major) {
      Vector::Map(c.data(), a.rows).noalias() =
          a.stored().transpose() * Vector::Map(b.data, b.rows);
    } else {
      Vector::Map(c.data(), a.rows).noalias() = a.stored() * Vector::Map(b.data, b.rows);
    }
    return c.data();
  }

  static void multiply_matrices(Factor a, Factor b, Eigen::Map<Matrix> c) {
    if (a.row_major && b.row_major) {
      c.noalias() = a.stored().transpose() * b.stored().transpose();
    } else if (a.row_major) {
      c.noalias() = a.stored().transpose() * b.stored();
    } else if (b.row_major) {
      c.noalias() = a.stored() * b.stored().transpose();
    } else {
      c.noalias() = a.stored() * b.stored();
    }
  }

  const T* multiply_guarded(Factor a, Factor b) {
    Eigen::Map<Matrix> c = scratch(a.rows, b.cols);
    c.setZero();
    for (Index j = 0; j < b.cols; ++j) {
      for (Index k = 0; k < a.cols; ++k) {
        for (Index i = 0; i < a.rows; ++i) c(i, j) += chain(a(i, k), b(k, j));
      }
    }
    return c.data();
  }

  std::vector<Product> products_;
  std::vector<TapedMatrix<T>> operands_;  // those past the count keep their memory for reuse
  std::size_t operand_count_ = 0;
  Vector scratch_;
  void (*multiply_matrices_)(Factor, Factor, Eigen::Map<Matrix>) = nullptr;
};

}  // namespace descent::detail::ad
