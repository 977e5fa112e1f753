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
  /// Whether some sum was made off the tape, by another thread.
  [[nodiscard]] bool has_foreign_sum() const { return has_foreign_sum_; }

  /// Starts on a Jacobian that has its final shape.
  void start(NodeIndex variables) {
    variables_ = variables;
    sums_.reset(variables + 1);
    columns_.reset(variables);
    if (stack_.empty()) stack_.resize(1);
    sweeps_ = 0;
    has_foreign_sum_ = false;
  }

  /// Appends the gradients of the part's roots as rows, and writes the first node under each.
  /// Returns false if one depends on a node before the part.
  bool find(const TapePart<T>& part, Jacobian& jacobian, NodeIndex* firsts) {
    require_int(part.end);
    nodes_ = part.nodes;
    begin_ = part.begin;
    if (!count_uses(part)) return false;
    shared_.clear();
    end_ = 0;
    work_ = part.end - part.begin;
    in_ranges_ = 0;
    int* const starts = jacobian.outerIndexPtr();
    NodeIndex next = part.begin;
    for (int i = part.first_row; i < part.end_row; ++i) {
      const NodeIndex root = part.roots[i];
      for (; next <= root; ++next) {
        if (uses(next) > 1) keep_gradient(next);
      }
      const NodeIndex first = firsts[i] = sweep(root, root != 0 ? 1 : 0);
      in_ranges_ += first <= root ? root - first : 0;
      write_row(jacobian, starts[i], i, jacobian.rows());
      starts[i + 1] = starts[i] + count_;
    }
    return true;
  }

  /// Whether TapeRanges would take less time for the latest part.
  [[nodiscard]] bool has_short_ranges() const {
    constexpr std::int64_t faster = 4;  // a node in a range, than a node or an entry here
    return in_ranges_ <= faster * work_;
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

  DESCENT_INLINE NodeIndex& uses(NodeIndex node) { return uses_[node - begin_]; }

  /// By the results, directly or not. Returns whether all that they use is in the part.
  bool count_uses(const TapePart<T>& part) {
    uses_.reset(part.end - part.begin);
    const auto use = [counts = uses_.data(), variables = variables_, begin = begin_](NodeIndex node)
                         DESCENT_INLINE_LAMBDA {
                           if (node >= begin) ++counts[node - begin];
                           return node >= begin || node <= variables;
                         };
    if (!std::all_of(part.roots + part.first_row, part.roots + part.end_row, use)) return false;
    for (NodeIndex k = part.end; k-- > part.begin;) {
      if (uses(k) != 0 && !(use(nodes_[k].left) && use(nodes_[k].right))) return false;
    }
    return true;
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
        // Node 0 has a differential only where two threads' numbers have met off the tape.
        if (at.node != 0) {
          add(at.node, at.value);
        } else if (!is_plain_zero(at.value)) {
          has_foreign_sum_ = true;
        }
      } else if (const NodeIndex use = uses(at.node); use < kept) {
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
        work_ += shared.count;
      }
      if (depth == 0) break;
      at = stack_.data()[--depth];
    }
    count_ = count;
    return first;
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
    shared_.push_back({end_, count_, uses(node), first});
    uses(node) = kept + static_cast<NodeIndex>(shared_.size() - 1);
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
  NodeIndex begin_ = 0;  // of the part
  List<NodeIndex> uses_;
  List<Sum> sums_;  // for each variable's node
  NodeIndex sweeps_ = 0;
  List<NodeIndex> columns_;  // the nodes of the variables that the latest sweep has reached
  int count_ = 0;            // of those
  List<Entry> stack_;
  List<Shared> shared_;
  List<Entry> entries_;
  Index end_ = 0;          // of those in use
  std::int64_t work_ = 0;  // the nodes of the part, and the kept entries that its sweeps have read
  std::int64_t in_ranges_ = 0;  // the nodes from the first under each of its roots to that
  bool has_foreign_sum_ = false;
};

}  // namespace descent::detail::ad
