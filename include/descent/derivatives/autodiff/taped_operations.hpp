#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "descent/derivatives/autodiff/matrix_adjoints.hpp"
#include "descent/derivatives/autodiff/taped_matrix.hpp"

namespace descent::detail::ad {

/// The whole-matrix operations on a tape. Each is computed in plain numbers, and so is its adjoint
/// (Giles, "Collected matrix derivative results"). No matrix may be empty.
template <Real T>
class TapedOperations final : public MatrixOperations<T> {
  using Number = Active<TapeLink<T>>;

 public:
  /// Those of the tape that this thread records on.
  static TapedOperations& current() {
    auto& matrices = cursor<T>().tape->matrices;
    if (!matrices) matrices = std::make_unique<TapedOperations>();
    return static_cast<TapedOperations&>(*matrices);
  }

  /// Calls `store(i, j, entry)` for each entry of A B.
  template <class A, class B, class Store>
  void product(const MatrixView<const A>& a, const MatrixView<const B>& b, const Store& store) {
    const Operation operation{&TapedOperations::propagate_product, factor(a), factor(b)};
    const MatrixView<T> c = scratch(a.rows, b.cols);
    multiply(operation.first.values, operation.second.values, c, ProductUpdate::assign);
    record(operation, c, Part::all, store);
  }

  template <class A>
  void solve(MatrixView<const A> triangle, Part part, MatrixView<Number> b) {
    const Operation operation{&TapedOperations::propagate_solve, share(triangle, part),
                              copy<Number>(b, Part::all)};
    const MatrixView<T> x = matrices_[operation.second.matrix].values();
    solve_triangular(operation.first.values, part, x, PlainProduct<T>());
    record(operation, x, Part::all, into(b));
  }

  bool cholesky(MatrixView<Number> a) {
    const Operand operand = copy<Number>(a, Part::lower);
    const MatrixView<T> l = matrices_[operand.matrix].values();
    if (!factor_cholesky(l, PlainProduct<T>())) return false;
    record({&TapedOperations::propagate_cholesky, operand, {}}, l, Part::lower, into(a));
    return true;
  }

  void lu(MatrixView<Number> a, int* pivots) {
    const Operand operand = copy<Number>(a, Part::all);
    TapedMatrix<T>& matrix = matrices_[operand.matrix];
    factor_lu(matrix.values(), pivots, PlainProduct<T>());
    swap_rows(matrix.links(), pivots, a.cols);
    record({&TapedOperations::propagate_lu, operand, {}}, matrix.values(), Part::all, into(a));
  }

  void clear() override {
    this->results.clear();
    operations_.clear();
    shared_.clear();
    matrix_count_ = 0;
  }

  void propagate(std::size_t index, T* adjoints, bool guarded) override {
    const Operation& operation = operations_[index];
    (this->*operation.propagate)(operation, adjoints + this->results[index].begin, adjoints,
                                 {guarded});
  }

 private:
  enum class Source : std::uint8_t { copy, transposed_copy, variables };

  struct Operand {
    MatrixView<const T> values{};
    std::size_t matrix = 0;  ///< the place of the copy, or the node of the first variable
    Source source = Source::copy;
    bool is_singular = false;
  };

  struct Operation {
    void (TapedOperations::*propagate)(const Operation&, T* result, T* adjoints, PlainProduct<T>);
    Operand first;
    Operand second;
  };

  static auto into(MatrixView<Number> matrix) {
    return [matrix](Index i, Index j, const Number& entry) { matrix(i, j) = entry; };
  }

  /// Gives a node to each entry of the result.
  template <class Store>
  void record(const Operation& operation, const ConstView<T>& result, Part part,
              const Store& store) {
    const auto count = static_cast<std::size_t>(result.rows * result.cols);
    Tape<T>::make_room(count);
    Cursor<T> at = cursor<T>();
    if (operation.first.is_singular || operation.second.is_singular) {
      at.stamp_key |= TapeLink<T>::singular_mask;
    }
    operations_.push_back(operation);
    this->results.push_back({at.size, at.size + count});
    cursor<T>().size += count;
    for_each_entry(part, result.rows, result.cols, [&](Index i, Index j) DESCENT_INLINE_LAMBDA {
      const Index k = (j * result.rows) + i;
      store(i, j, Number(result.data[k], at.link(at.size + static_cast<std::size_t>(k))));
    });
  }

  template <class E>
  Operand copy(const ConstView<E>& matrix, Part part) {
    if (matrix_count_ == matrices_.size()) matrices_.emplace_back();
    matrices_[matrix_count_].assign(matrix, part);
    return operand_at(matrix_count_++);
  }

  Operand operand_at(std::size_t place) {
    return {matrices_[place].values(), place, Source::copy, matrices_[place].is_singular()};
  }

  /// A copy that nothing changes, in the order in which the matrix lies. A simulation uses the same
  /// few matrices at every step, and a solve uses L and Lᵀ, so the latest copies are used again.
  template <class E>
  Operand share(const MatrixView<const E>& matrix, Part part) {
    if (matrix.is_row_major()) {
      const Operand stored = share(matrix.transpose(), transpose(part));
      return {stored.values.transpose(), stored.matrix, Source::transposed_copy,
              stored.is_singular};
    }
    constexpr std::size_t searched = 32;  // more than a step uses, and each miss is found quickly
    const std::size_t oldest = shared_.size() - (std::min)(shared_.size(), searched);
    std::size_t k = shared_.size();
    while (k > oldest && !matrices_[shared_[k - 1]].equals(matrix, part)) --k;
    const std::size_t place = k > oldest ? shared_[k - 1] : copy<E>(matrix, part).matrix;
    shared_.push_back(place);
    return operand_at(place);
  }

  /// A block of x needs no copy, since x outlasts the sweep.
  template <class E>
  Operand factor(const MatrixView<const E>& matrix) {
    if constexpr (!Passive<E>) {
      const auto [variables, values, count] = cursor<T>().tape->variables;
      const std::size_t offset = (reinterpret_cast<std::uintptr_t>(matrix.data) -
                                  reinterpret_cast<std::uintptr_t>(variables)) /
                                 sizeof(E);
      const auto stored = matrix.is_row_major() ? matrix.transpose() : matrix;
      const bool is_block =
          stored.row_step == 1 && (stored.cols == 1 || stored.column_step >= stored.rows);
      if (offset < count && is_block) {
        return {matrix.over(values + offset), offset + 1, Source::variables};
      }
    }
    return share(matrix, Part::all);
  }

  MatrixView<T> scratch(Index rows, Index cols) {
    return {grown(scratch_, rows * cols), rows, cols};
  }

  /// Adds sign A B to the adjoint of an operand.
  void pass_product(const Operand& to, T sign, const ConstView<T>& a, const ConstView<T>& b,
                    T* adjoints, PlainProduct<T> multiply) {
    if (to.source == Source::variables) {
      return multiply(a, b, to.values.over(adjoints + to.matrix),
                      sign > 0 ? ProductUpdate::add : ProductUpdate::subtract);
    }
    const TapedMatrix<T>& matrix = matrices_[to.matrix];
    if (matrix.is_data()) return;
    const bool transposed = to.source == Source::transposed_copy;
    const MatrixView<T> adjoint = transposed ? scratch(b.cols, a.rows) : scratch(a.rows, b.cols);
    if (transposed) {
      multiply(b.transpose(), a.transpose(), adjoint, ProductUpdate::assign, matrix.part());
    } else {
      multiply(a, b, adjoint, ProductUpdate::assign, matrix.part());
    }
    matrix.pass(adjoint, sign, adjoints);
  }

  /// Ā = C̄ Bᵀ and B̄ = Aᵀ C̄
  void propagate_product(const Operation& operation, T* result, T* adjoints,
                         PlainProduct<T> multiply) {
    const auto& [propagate, a, b] = operation;
    const MatrixView<T> c_bar{result, a.values.rows, b.values.cols};
    pass_product(a, 1, c_bar, b.values.transpose(), adjoints, multiply);
    pass_product(b, 1, a.values.transpose(), c_bar, adjoints, multiply);
  }

  /// B̄ = T⁻ᵀ X̄ and T̄ = -B̄ Xᵀ
  void propagate_solve(const Operation& operation, T* result, T* adjoints,
                       PlainProduct<T> multiply) {
    const auto& [propagate, t, x] = operation;
    TapedMatrix<T>& stored = matrices_[t.matrix];
    // Where the solution is finite, a zero pivot divided nothing.
    for (Index i = 0; i < t.values.rows; ++i) {
      if (stored.values()(i, i) == 0) stored.values()(i, i) = 1;
    }
    const Part part = t.source == Source::copy ? transpose(stored.part()) : stored.part();
    const MatrixView<T> b_bar = x.values.over(result);
    solve_triangular(t.values.transpose(), part, b_bar, multiply);
    matrices_[x.matrix].pass(b_bar, 1, adjoints);
    pass_product(t, -1, b_bar, x.values.transpose(), adjoints, multiply);
  }

  void propagate_cholesky(const Operation& operation, T* result, T* adjoints,
                          PlainProduct<T> multiply) {
    const MatrixView<T> adjoint = operation.first.values.over(result);
    reverse_cholesky(operation.first.values, adjoint, multiply);
    for (Index i = 0; i < adjoint.rows; ++i) adjoint(i, i) /= 2;
    matrices_[operation.first.matrix].pass(adjoint, 1, adjoints);
  }

  void propagate_lu(const Operation& operation, T* result, T* adjoints, PlainProduct<T> multiply) {
    const MatrixView<T> adjoint = operation.first.values.over(result);
    reverse_lu(operation.first.values, adjoint, multiply);
    matrices_[operation.first.matrix].pass(adjoint, 1, adjoints);
  }

  std::vector<Operation> operations_;
  std::vector<TapedMatrix<T>> matrices_;  // those past the count keep their memory for reuse
  std::size_t matrix_count_ = 0;
  std::vector<std::size_t> shared_;  // the places of the shared copies, in the order of their use
  std::vector<T, StateAllocator<T>> scratch_;
};

}  // namespace descent::detail::ad
