#pragma once

#include <Eigen/SparseCore>
#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "descent/derivatives/autodiff/active.hpp"
#include "descent/derivatives/autodiff/tape.hpp"
#include "descent/linear/sparse/rows.hpp"

namespace descent::detail::ad {

/// A tape that has `size` variables and no matrix operations, with the results of its function.
template <Real T>
struct TapedFunction {
  const Node<T>* nodes;
  NodeIndex size;
  NodeIndex end;  ///< of the nodes
  const Active<TapeLink<T>>* outputs;
  Index rows;
};

/// Refills a sparse Jacobian by a plain reverse sweep for each row, over the range of the tape that
/// the row depends on. Where results are computed a few at a time, that is three times as fast as
/// finding the pattern. A hash shows whether the tape and the pattern are still the same.
template <Real T>
class TapeRanges {
  using Jacobian = Eigen::SparseMatrix<T, Eigen::RowMajor>;

 public:
  /// The first node under each result. If it is empty, `refill` does nothing.
  List<NodeIndex> firsts;

  /// Takes the Jacobian as that of the function.
  void remember(const TapedFunction<T>& f, const Jacobian& jacobian) {
    if (firsts.empty()) return;
    Hash hash;
    for (Index i = 0; i < f.rows; ++i) {
      hash.add_row(f, f.outputs[i].derivative().node(), jacobian.outerIndexPtr()[i + 1]);
      for (int p = jacobian.outerIndexPtr()[i]; p < jacobian.outerIndexPtr()[i + 1]; ++p)
        hash.add_column(jacobian.innerIndexPtr()[p]);
    }
    hash_ = hash;
    size_ = f.size;
    adjoints_.reset(f.end);
  }

  /// Returns false if the function has changed, or a derivative needs the rule that 0 × ∞ is 0.
  DESCENT_NOINLINE bool refill(const TapedFunction<T>& f, Jacobian& jacobian) {
    if (firsts.count() != f.rows || size_ != f.size || adjoints_.size() != f.end ||
        jacobian.rows() != f.rows || jacobian.cols() != f.size || !jacobian.isCompressed()) {
      return false;
    }
    T* const adjoints = adjoints_.data();
    const int* const starts = jacobian.outerIndexPtr();
    const int* const columns = jacobian.innerIndexPtr();
    T* const values = jacobian.valuePtr();
    Hash hash;
    T sum = 0;
    for (Index i = 0; i < f.rows; ++i) {
      const TapeLink<T> link = f.outputs[i].derivative();
      hash.add_row(f, link.node(), starts[i + 1]);
      adjoints[link.node()] += link.scale;
      for (NodeIndex k = link.node(), first = firsts[i]; k >= first; --k) {
        const Node<T> node = f.nodes[k];
        const T adjoint = std::exchange(adjoints[k], T{0});
        adjoints[node.left] += node.left_partial * adjoint;
        adjoints[node.right] += node.right_partial * adjoint;
      }
      T row_sum = 0;
      for (int p = starts[i], end = starts[i + 1]; p < end; ++p) {
        hash.add_column(columns[p]);
        row_sum += values[p] = std::exchange(adjoints[columns[p] + 1], T{0});
      }
      sum += row_sum;
    }
    return hash == hash_ && is_finite(sum) && is_plain_zero(adjoints[0]);
  }

 private:
  /// Each step is one to one, so no single change goes unseen.
  struct Hash {
    std::uint64_t of_tape = 0;
    std::uint64_t of_pattern = 0;
    NodeIndex last = 0;  ///< of the nodes so far

    DESCENT_INLINE static void add(std::uint64_t& hash, std::uint64_t low, std::uint64_t high) {
      constexpr std::uint64_t odd = 0x9E3779B97F4A7C15;
      constexpr int turn = 29;
      hash = (std::rotl(hash, turn) ^ (low | (high << 32U))) * odd;
    }
    DESCENT_INLINE void add_row(const TapedFunction<T>& f, NodeIndex root, int end) {
      add(of_tape, root, static_cast<std::uint64_t>(end));
      for (last = (std::max)(last, f.size); last < root; ++last)
        add(of_tape, f.nodes[last + 1].left, f.nodes[last + 1].right);
    }
    DESCENT_INLINE void add_column(int column) {
      add(of_pattern, static_cast<std::uint64_t>(column), 1);
    }
    bool operator==(const Hash&) const = default;
  };

  Hash hash_;
  NodeIndex size_ = 0;
  List<T> adjoints_;  // 0 between rows
};

}  // namespace descent::detail::ad
