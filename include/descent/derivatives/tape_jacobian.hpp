#pragma once

#include <Eigen/SparseCore>
#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>

#include "descent/derivatives/autodiff/active.hpp"
#include "descent/derivatives/tape_rows.hpp"

namespace descent::detail::ad {

/// Reads the sparse Jacobian of each call of a function from its tape.
///
/// A long tape takes several times the memory of the Jacobian. But most results are computed in
/// order, each from nodes just before its own. So if their nodes are the same as in the last call,
/// rows are read while the function runs, from a window that slides along the tape. A call in which
/// that fails must be made again, and after a few of those the whole tape is kept.
template <Real T>
class TapeJacobian final : TapeWindow<T> {
  using Jacobian = Eigen::SparseMatrix<T, Eigen::RowMajor>;
  using Results = std::span<const Active<TapeLink<T>>>;

 public:
  /// At the start of a recording. The Jacobian may be written at any time until `finish`.
  void start(Jacobian& jacobian) {
    Cursor<T>& at = cursor<T>();
    const auto variables = static_cast<NodeIndex>(at.size - 1);
    if (variables != variables_) *this = TapeJacobian();
    variables_ = variables;
    begin_ = variables + 1;
    jacobian_ = &jacobian;
    is_started_ = is_lost_ = false;
    if (misses_ >= most_misses) return;
    at.tape->window = this;
    point_to_window(at);
  }

  /// Before the end of the recording. Copies the values of the results. Returns false if the
  /// function must be recorded again.
  bool finish(Results results, T* values) {
    const Cursor<T>& at = cursor<T>();
    const auto [has_same_roots, has_scales] = take_results(results, values);
    if (begin_ > variables_ + 1) {
      is_lost_ = is_lost_ || !has_same_roots || !read(at);
    } else if (!is_lost_ && !read(at)) {
      is_started_ = false;  // the ranges have failed, and all nodes are still there
      read(at);
    }
    if (is_lost_) return ++misses_, false;
    has_ranges_ = uses_ranges_;
    if (!is_refill_) jacobian_->resizeNonZeros(jacobian_->outerIndexPtr()[roots_.count()]);
    if ((has_scales && !scale_rows(results)) || rows_.has_foreign_sum()) {
      has_ranges_ = false;
      reject({"the functor of sparse_autodiff must compute in the thread that calls it"});
    }
    if (has_ranges_) rows_ = {};
    return true;
  }

 private:
  static constexpr Index window_size = 8192;  // in nodes, which then stay in the second cache
  static constexpr Index overlap = 1024;      // of two windows, so a result may span as many nodes
  /// The first call is one. The others allow for a step to where the function is not finite.
  static constexpr int most_misses = 4;

  void miss() override {
    is_lost_ = true;
    misses_ = most_misses;
  }

  void slide(Cursor<T>& at) override {
    if (window_.count() < window_size) {
      window_.resize(std::clamp<std::size_t>(4 * window_.size(), overlap / 2, window_size));
    } else {
      if (at.size > (std::numeric_limits<NodeIndex>::max)() - window_size)
        reject({"sparse_autodiff cannot record more than ", at.size, " operations in a call"});
      is_lost_ = is_lost_ || roots_.empty() || !read(at);
      std::copy(window_.end() - overlap, window_.end(), window_.begin());
      begin_ += window_size - overlap;
    }
    point_to_window(at);
  }

  /// Nodes keep their numbers, so the cursor gets the address that node 0 would have.
  void point_to_window(Cursor<T>& at) {
    const auto address = reinterpret_cast<std::uintptr_t>(window_.data());
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    at.nodes = reinterpret_cast<Node<T>*>(address - (begin_ * sizeof(Node<T>)));
    at.capacity = begin_ + window_.size();
  }

  struct Survey {
    bool has_same_roots;  ///< as the last call
    bool has_scales;      ///< whether any result is other than its root
  };

  /// Copies the values and the roots, in one pass over the results.
  Survey take_results(Results results, T* values) {
    NodeIndex changes = results.size() != roots_.size() ? 1 : 0;
    bool has_scales = false;
    Stamp stamps = 0;
    roots_.resize(results.size());
    for (NodeIndex* root = roots_.data(); const auto& result : results) {
      const TapeLink<T> link = result.derivative();
      *values++ = result.value();
      changes |= std::exchange(*root++, link.node()) ^ link.node();
      has_scales = has_scales || !is_plain_zero(link.scale - 1);
      stamps |= link.stamp();
    }
    if (changes != 0) has_ranges_ = false;
    require_own(stamps, cursor<T>().link(0).stamp());
    return {changes == 0, has_scales};
  }

  /// The ranges count as lost until the call has succeeded.
  void start_rows() {
    Jacobian& jacobian = *jacobian_;
    const auto columns = static_cast<Eigen::Index>(variables_);
    const bool has_shape =
        jacobian.rows() == roots_.count() && jacobian.cols() == columns && jacobian.isCompressed();
    is_refill_ = std::exchange(has_ranges_, false) && has_shape;
    is_started_ = uses_ranges_ = true;
    next_row_ = next_part_ = 0;
    if (is_refill_) return;
    if (!has_shape) jacobian.resize(roots_.count(), columns);
    ranges_ = {};
    ranges_.firsts.reset(roots_.count());
    rows_.start(variables_);
  }

  /// Reads the next rows, as far as their roots have been recorded. Returns whether it could.
  bool read(const Cursor<T>& at) {
    if (!is_started_) start_rows();
    const auto end = static_cast<NodeIndex>(at.size);
    const int first_row = next_row_;
    const auto is_ahead = [end](NodeIndex root) { return root >= end; };
    next_row_ = static_cast<int>(std::find_if(roots_.begin() + first_row, roots_.end(), is_ahead) -
                                 roots_.begin());
    const TapePart<T> part{at.nodes, variables_, begin_, end, roots_.data(), first_row, next_row_};
    if (is_refill_) return ranges_.refill(next_part_++, part, *jacobian_);
    if (!rows_.find(part, *jacobian_, ranges_.firsts.data())) return miss(), false;
    uses_ranges_ = uses_ranges_ && rows_.has_short_ranges();
    if (uses_ranges_) ranges_.remember(part, *jacobian_);
    return true;
  }

  /// From the gradients of the roots to those of the results. Returns false if a result has a
  /// differential but no node.
  bool scale_rows(Results results) {
    const int* const starts = jacobian_->outerIndexPtr();
    T* const values = jacobian_->valuePtr();
    for (std::size_t i = 0; i < results.size(); ++i) {
      const TapeLink<T> link = results[i].derivative();
      if (link.node() == 0 && !link.is_zero()) return false;
      if (is_plain_zero(link.scale - 1)) continue;
      for (int p = starts[i]; p < starts[i + 1]; ++p) values[p] = chain(link.scale, values[p]);
    }
    return true;
  }

  NodeIndex variables_ = 0;
  List<NodeIndex> roots_;  // of the results of the last call
  List<Node<T>> window_;
  TapeRows<T> rows_;
  TapeRanges<T> ranges_;
  bool has_ranges_ = false;  // for those roots
  int misses_ = 0;

  // These belong to one call.
  Jacobian* jacobian_ = nullptr;
  NodeIndex begin_ = 0;  // the first node that is still there
  int next_row_ = 0;
  int next_part_ = 0;
  bool is_started_ = false;  // whether the reading is
  bool is_lost_ = false;
  bool is_refill_ = false;
  bool uses_ranges_ = false;  // whether the next call will
};

}  // namespace descent::detail::ad
