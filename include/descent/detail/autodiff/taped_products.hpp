#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <memory>
#include <vector>

#include "descent/detail/autodiff/tape.hpp"
#include "descent/detail/autodiff/traits.hpp"

namespace descent::detail::ad {

/// The matrix products on a tape. C = A B is computed in plain numbers, and so are its adjoints
/// Ā = C̄ Bᵀ and B̄ = Aᵀ C̄ (Giles, 2008). The operands are copied, since they may be temporaries.
template <Real T>
class TapedProducts final : public MatrixOperations<T> {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor>;
  using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;
  using View = Eigen::Map<const Matrix>;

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

    const T* value = multiply(factor(product.lhs), factor(product.rhs));
    for (Index j = 0; j < cols; ++j) {
      for (Index i = 0; i < rows; ++i) {
        store(i, j, Active<TapeLink<T>>(*value++, {1, static_cast<NodeIndex>(node++)}));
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
    const Factor a = factor(lhs);
    const Factor b = factor(rhs);
    const Factor c{adjoints + this->results[operation].begin, a.rows, b.cols, false};
    const auto pass_to = [&](const Operand& operand, Factor left, Factor right) {
      if (operand.links.empty()) return;
      const T* adjoint = guarded ? multiply_guarded(left, right) : multiply(left, right);
      for (const TapeLink<T>& link : operand.links) {
        adjoints[link.node] += chain(link.scale, *adjoint++);
      }
    };
    pass_to(operands_[lhs], c, b.transpose());
    pass_to(operands_[rhs], a.transpose(), c);
  }

 private:
  /// A plain matrix in either storage order.
  struct Factor {
    const T* data;
    Index rows;
    Index cols;
    bool row_major;

    [[nodiscard]] Factor transpose() const { return {data, cols, rows, !row_major}; }
    [[nodiscard]] View stored() const {
      return row_major ? View(data, cols, rows) : View(data, rows, cols);
    }
    T operator()(Index i, Index j) const {
      return data[row_major ? (i * cols) + j : (j * rows) + i];
    }
  };
  struct Operand {
    Vector values;
    std::vector<TapeLink<T>> links;  ///< column by column; none for data
    Index rows = 0;
    Index cols = 0;
    bool row_major = false;
  };
  struct Product {
    std::size_t lhs;
    std::size_t rhs;
  };

  /// A simulation multiplies by the same few matrices at every step, and they are kept once.
  static constexpr std::size_t products_searched = 16;

  template <class E>
  std::size_t keep(const E& matrix) {
    constexpr bool row_major = !ActiveExpression<E> && E::IsRowMajor;
    const auto all_entries = [&](const auto& holds) {
      const Index inner_size = row_major ? matrix.cols() : matrix.rows();
      const Index outer_size = row_major ? matrix.rows() : matrix.cols();
      std::size_t k = 0;
      for (Index outer = 0; outer < outer_size; ++outer) {
        for (Index inner = 0; inner < inner_size; ++inner) {
          if (!holds(k++, row_major ? matrix.coeff(outer, inner) : matrix.coeff(inner, outer)))
            return false;
        }
      }
      return true;
    };
    const std::size_t links = ActiveExpression<E> ? static_cast<std::size_t>(matrix.size()) : 0;
    for (std::size_t p = products_.size(); p-- > 0 && p + products_searched >= products_.size();) {
      for (const std::size_t index : {products_[p].lhs, products_[p].rhs}) {
        const Operand& kept = operands_[index];
        if (kept.rows != matrix.rows() || kept.cols != matrix.cols() ||
            kept.row_major != row_major || kept.links.size() != links) {
          continue;
        }
        const bool same = all_entries([&](std::size_t k, const auto& entry) {
          if constexpr (ActiveExpression<E>) {
            if (kept.links[k] != entry.derivative()) return false;
          }
          return kept.values.data()[k] == value_as<Active<TapeLink<T>>>(entry);
        });
        if (same) return index;
      }
    }

    if (operand_count_ == operands_.size()) operands_.emplace_back();
    Operand& copy = operands_[operand_count_];
    copy.values.resize(matrix.size());
    copy.links.resize(links);
    copy.rows = matrix.rows();
    copy.cols = matrix.cols();
    copy.row_major = row_major;
    if constexpr (ActiveExpression<E>) {
      all_entries([&](std::size_t k, const auto& entry) {
        copy.values.data()[k] = entry.value();
        copy.links[k] = entry.derivative();
        return true;
      });
    } else if constexpr (row_major) {
      Matrix::Map(copy.values.data(), copy.cols, copy.rows) = matrix.transpose().template cast<T>();
    } else {
      Matrix::Map(copy.values.data(), copy.rows, copy.cols) = matrix.template cast<T>();
    }
    return operand_count_++;
  }

  [[nodiscard]] Factor factor(std::size_t index) const {
    const Operand& operand = operands_[index];
    return {operand.values.data(), operand.rows, operand.cols, operand.row_major};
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
  std::vector<Operand> operands_;  // those past the count keep their memory for the next call
  std::size_t operand_count_ = 0;
  Vector scratch_;
  void (*multiply_matrices_)(Factor, Factor, Eigen::Map<Matrix>) = nullptr;
};

}  // namespace descent::detail::ad
