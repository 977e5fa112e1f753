#pragma once

#include <algorithm>

#include <string_view>
#include <utility>
#include <vector>

#include "descent/detail/simd/box.hpp"
#include "descent/detail/step/scan.hpp"
#include "descent/detail/step/segment.hpp"
#include "descent/detail/step/shares.hpp"
#include "descent/detail/support/setting.hpp"
#include "descent/step_options.hpp"

namespace descent::detail {

/// StepOptions, validated and turned into the segments that the kernel walks.
template <Real T>
class Plan {
 public:
  /// For default options, which need no checks.
  explicit Plan(double default_decay)
      : ungrouped_{.end = endless, .decay = default_decay, .plain = default_decay == 0},
        largest_rate_scale_(1),
        largest_decay_(default_decay) {
    options_.decoupled_decay = default_decay;
  }

  DESCENT_COLD Plan(std::string_view owner, StepOptions options, double default_decay)
      : options_(std::move(options)) {
    options_.decoupled_decay = options_.decoupled_decay.value_or(default_decay);
    checked(owner, {"clip_norm", options_.clip_norm.value_or(1), range::positive_or_infinite});
    checked(owner, {"clip_value", options_.clip_value.value_or(1), range::positive_or_infinite});
    if (at_least(owner, "threads", options_.threads, 1) > 1 && !has_openmp) {
      reject({owner, ": threads is ", options_.threads,
              ", but this build has no OpenMP; link OpenMP::OpenMP_CXX or compile with -fopenmp"});
    }
    ungrouped_ = segment_for(owner, Group{}, endless);
    if (!options_.groups.empty()) split_by_groups(owner);
  }

  [[nodiscard]] const StepOptions& options() const { return options_; }

  [[nodiscard]] Segments<T> segments() const {
    if (grouped_.empty()) return {&ungrouped_, 1};
    return {grouped_.data(), static_cast<Index>(grouped_.size())};
  }

  /// Segments that tell frozen entries from the others, and need tell nothing else.
  [[nodiscard]] Segments<T> live_segments() const {
    return any_frozen_ ? segments() : Segments<T>{&ungrouped_, 1};
  }

  /// Nothing happens around the rule.
  [[nodiscard]] bool plain() const {
    return ungrouped_.plain && largest_l2_ == 0 && grouped_.empty() && !options_.clip_norm &&
           !options_.clip_value;
  }

  [[nodiscard]] Purpose scan_purpose() const {
    return options_.clip_norm ? Purpose::norm : Purpose::check;
  }
  [[nodiscard]] bool any_frozen() const { return any_frozen_; }
  [[nodiscard]] double largest_rate_scale() const { return largest_rate_scale_; }
  [[nodiscard]] double largest_decay() const { return largest_decay_; }
  [[nodiscard]] double largest_l2() const { return largest_l2_; }

  [[nodiscard]] bool lies_within(Index size) const {
    return grouped_.size() < 2 || grouped_[grouped_.size() - 2].end <= size;
  }

  void require_within(Index size) const {
    for (const Group& group : options_.groups) group.block.require_within(size);
  }

  /// Frozen entries cannot be projected, so they must be inside already.
  DESCENT_COLD void require_frozen_inside(const Box<T>& box, const T* x, Index size) const {
    for (Index i = 0; any_frozen_ && i < size; ++i) {
      if ((x[i] < box.lower[i] || x[i] > box.upper[i]) && segments().holding(i)->frozen) {
        reject(
            {"the start is ", x[i], " at index ", i, ", which is frozen but outside its bounds"});
      }
    }
  }

 private:
  Segment<T> segment_for(std::string_view owner, const Group& group, Index end) {
    const double scale = checked(owner, {"rate_scale", group.rate_scale, range::non_negative});
    const double l2 = checked(owner, {"l2", group.l2.value_or(options_.l2), range::non_negative});
    const double decay =
        checked(owner, {"decoupled_decay",
                        group.decoupled_decay.value_or(options_.decoupled_decay.value_or(0)),
                        range::non_negative});
    largest_rate_scale_ = (std::max)(largest_rate_scale_, scale);
    largest_decay_ = (std::max)(largest_decay_, scale * decay);
    largest_l2_ = (std::max)(largest_l2_, l2);
    any_frozen_ |= group.frozen;
    const bool plain = scale == 1 && decay == 0;
    return {end, static_cast<T>(scale), static_cast<T>(l2), scale * decay, group.frozen, plain};
  }

  DESCENT_COLD void split_by_groups(std::string_view owner) {
    const Group* previous = nullptr;
    Index covered = 0;
    for (const Group* group : in_order(options_.groups)) {
      const Block& block = group->block;
      block.require_within(endless);
      if (block.name.empty() && block.size() == 0) reject({owner, ": a group has no block"});
      if (block.size() == 0) continue;
      if (block.offset < covered) {
        reject({owner, ": the groups of \"", previous->block.name, "\" and \"", block.name,
                "\" overlap"});
      }
      if (block.offset > covered) grouped_.push_back(segment_for(owner, Group{}, block.offset));
      grouped_.push_back(segment_for(owner, *group, block.end()));
      covered = block.end();
      previous = group;
    }
    grouped_.push_back(ungrouped_);
  }

  static std::vector<const Group*> in_order(const std::vector<Group>& groups) {
    std::vector<const Group*> sorted(groups.size());
    for (std::size_t i = 0; i < groups.size(); ++i) sorted[i] = &groups[i];
    std::sort(sorted.begin(), sorted.end(),
              [](const Group* a, const Group* b) { return a->block.offset < b->block.offset; });
    return sorted;
  }

  StepOptions options_;
  Segment<T> ungrouped_;
  std::vector<Segment<T>> grouped_;
  double largest_rate_scale_ = 0;
  double largest_decay_ = 0;
  double largest_l2_ = 0;
  bool any_frozen_ = false;
};

}  // namespace descent::detail
