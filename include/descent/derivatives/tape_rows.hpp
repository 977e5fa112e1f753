#pragma once

#include <Eigen/SparseCore>
#include <algorithm>
#include <cstdint>
#include <limits>

#include "descent/derivatives/tape_ranges.hpp"

namespace descent::detail::ad {

/// Reads a sparse Jacobian from a tape. Nodes that are used once form trees, which are swept in
/// reverse. A node that is used more often gets a sparse gradient of its own first, as in forward
/// mode. So a sum of n terms costs n, and so does a recurrence whose n steps are all results.
template <Real T>
class TapeRows {
  using Jacobian = Eigen::SparseMatrix<T, Eigen::RowMajor>;

 public:
  void find(const TapedFunction<T>& f, Jacobian& jacobian) {
    if (ranges_.refill(f, jacobian)) return;
    nodes_ = f.nodes;
    variables_ = f.size;
    require_int(f.end);
    count_uses(f);
    sums_.reset(variables_ + 1);
    columns_.reset(variables_);
    if (stack_.empty()) stack_.resize(1);
    shared_.clear();
    end_ = merged_ = 0;
    ranges_.firsts.reset(f.rows);
    if (jacobian.rows() != f.rows || jacobian.cols() != f.size || !jacobian.isCompressed())
      jacobian.resize(static_cast<Eigen::Index>(f.rows), static_cast<Eigen::Index>(f.size));
    int* const starts = jacobian.outerIndexPtr();
    NodeIndex next = variables_ + 1;
    std::int64_t in_ranges = 0;
    for (Index i = 0; i < f.rows; ++i) {
      const TapeLink<T> link = f.outputs[i].derivative();
      for (; next <= link.node(); ++next) {
        if (uses_[next] > 1) keep_gradient(next);
      }
      const NodeIndex first = ranges_.firsts[i] = sweep(link.node(), link.scale);
      in_ranges += first <= link.node() ? link.node() - first : 0;
      write_row(jacobian, starts[i], i, f.rows);
      starts[i + 1] = starts[i] + count_;
    }
    jacobian.resizeNonZeros(starts[f.rows]);
    constexpr std::int64_t faster = 4;  // a node in a range, than a node or an entry here
    if (in_ranges > faster * (std::int64_t{f.end} + merged_)) {
      ranges_ = {};
    } else {
      uses_ = List<NodeIndex>();
      ranges_.remember(f, jacobian);
    }
  }

 private:
  /// In `uses_`, it marks a place in `shared_`.
  static constexpr NodeIndex kept = NodeIndex{1} << 31U;

  struct Entry {
    T value;
    NodeIndex node;
  };

  /// The gradient of a node, as a range of `entries_`.
  struct Shared {
    Index begin;
    int count;
    NodeIndex uses_left;
    NodeIndex first;  ///< of the nodes under it
  };

  struct Sum {
    T value = 0;
    NodeIndex sweep = 0;  ///< the last that has added to it
  };

  static void require_int(std::size_t count) {
    constexpr int most = (std::numeric_limits<int>::max)() / 2;
    if (count > most) reject({"sparse_autodiff takes at most ", most, " operations and entries"});
  }

  /// By the results, directly or not.
  void count_uses(const TapedFunction<T>& f) {
    uses_.reset(f.end);
    for (Index i = 0; i < f.rows; ++i) ++uses_[f.outputs[i].derivative().node()];
    const NodeIndex variables = variables_;
    for (NodeIndex k = f.end - 1; k > variables; --k) {
      if (uses_[k] == 0) continue;
      if (nodes_[k].left > variables) ++uses_[nodes_[k].left];
      if (nodes_[k].right > variables) ++uses_[nodes_[k].right];
    }
    sweeps_ = 0;
  }

  /// Leaves `scale` times the gradient of a node in `sums_`, and its variables in `columns_`.
  /// Returns the first node under it that is no variable, or `kept` if there is none.
  DESCENT_INLINE NodeIndex sweep(NodeIndex root, T scale) {
    const NodeIndex sweep = ++sweeps_;
    const NodeIndex variables = variables_;
    Sum* const sums = sums_.data();
    NodeIndex* const columns = columns_.data();
    int count = 0;
    std::size_t depth = 0;
    NodeIndex first = kept;
    const auto add = [&](NodeIndex variable, T value) DESCENT_INLINE_LAMBDA {
      Sum& sum = sums[variable];
      if (sum.sweep == sweep) {
        sum.value += value;
      } else {
        sum = {value, sweep};
        columns[count++] = variable;
      }
    };
    for (Entry at{scale, root};;) {
      if (at.node <= variables) {
        at.node != 0 ? add(at.node, at.value) : require_constant(at.value);
      } else if (const NodeIndex use = uses_[at.node]; use < kept) {
        const Node<T>& node = nodes_[at.node];
        first = (std::min)(first, at.node);
        if (depth == stack_.size()) [[unlikely]]
          stack_.resize(2 * depth);
        stack_.data()[depth++] = {chain(node.right_partial, at.value), node.right};
        at = {chain(node.left_partial, at.value), node.left};
        continue;
      } else {
        Shared& shared = shared_[use - kept];
        const Entry* const entries = entries_.data() + shared.begin;
        for (int k = 0, end = shared.count; k < end; ++k)
          add(entries[k].node, chain(entries[k].value, at.value));
        --shared.uses_left;
        first = (std::min)(first, shared.first);
        merged_ += shared.count;
      }
      if (depth == 0) break;
      at = stack_.data()[--depth];
    }
    count_ = count;
    return first;
  }

  /// Node 0 has a differential only where two threads' numbers have met off the tape.
  static void require_constant(T scale) {
    if (!is_plain_zero(scale)) [[unlikely]] {
      reject({"the functor of sparse_autodiff must compute in the thread that calls it"});
    }
  }

  /// Gradients are kept on a stack, and the last ones go once they have served.
  DESCENT_NOINLINE void keep_gradient(NodeIndex node) {
    const NodeIndex first = sweep(node, 1);
    for (; !shared_.empty() && shared_.back().uses_left == 0; shared_.pop_back())
      end_ = shared_.back().begin;
    if (std::ssize(entries_) < end_ + count_)
      entries_.resize(static_cast<std::size_t>(2 * (end_ + count_)));
    Entry* const entries = entries_.data() + end_;
    for (int k = 0; k < count_; ++k) entries[k] = {sums_[columns_[k]].value, columns_[k]};
    shared_.push_back({end_, count_, uses_[node], first});
    uses_[node] = kept + static_cast<NodeIndex>(shared_.size() - 1);
    end_ += count_;
  }

  DESCENT_INLINE void write_row(Jacobian& jacobian, int start, Index row, Index rows) {
    const int count = count_;
    if (jacobian.data().size() < start + count) [[unlikely]]
      grow(jacobian, start + count, row, rows);
    int* const indices = jacobian.innerIndexPtr() + start;
    T* const values = jacobian.valuePtr() + start;
    // The row before often has the same columns, which saves sorting them.
    const int* const last = indices - count;
    int same = 0;
    if (row > 0 && start - jacobian.outerIndexPtr()[row - 1] == count) {
      for (; same < count && sums_[last[same] + 1].sweep == sweeps_; ++same) {
        indices[same] = last[same];
        values[same] = sums_[last[same] + 1].value;
      }
    }
    if (same == count) return;
    std::sort(columns_.begin(), columns_.begin() + count);
    for (int k = 0; k < count; ++k) {
      indices[k] = static_cast<int>(columns_[k] - 1);
      values[k] = sums_[columns_[k]].value;
    }
  }

  /// Makes room for `needed` entries up to this row, and for later rows like those so far.
  DESCENT_COLD static void grow(Jacobian& jacobian, int needed, Index row, Index rows) {
    require_int(static_cast<std::size_t>(needed));
    constexpr double most_per_row = 16;  // so that a dense first row does not count for all
    const double each = (std::min)(needed / static_cast<double>(row + 1), most_per_row);
    const double more = (std::max)(each * static_cast<double>(rows - row - 1), needed / 4.0);
    jacobian.resizeNonZeros(needed + static_cast<int>((std::min)(more, 1e9)));
  }

  const Node<T>* nodes_ = nullptr;
  NodeIndex variables_ = 0;
  List<NodeIndex> uses_;
  List<Sum> sums_;  // for each variable's node
  NodeIndex sweeps_ = 0;
  List<NodeIndex> columns_;  // the nodes of the variables that the latest sweep has reached
  int count_ = 0;            // of those
  List<Entry> stack_;
  List<Shared> shared_;
  List<Entry> entries_;
  Index end_ = 0;     // of those in use
  Index merged_ = 0;  // how many of them the sweeps have read
  TapeRanges<T> ranges_;
};

}  // namespace descent::detail::ad
