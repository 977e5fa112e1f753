#pragma once

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "descent/core/state.hpp"
#include "descent/linear/box.hpp"
#include "descent/step/operands.hpp"
#include "descent/step/step_options.hpp"
#include "descent/support/setting.hpp"

namespace descent::detail {

/// The blocks that have entries, by their offsets. They must not overlap.
DESCENT_ON_DEMAND std::vector<Block> in_order(std::string_view owner,
                                              const std::vector<Block>& blocks) {
  std::vector<Block> sorted;
  for (const Block& block : blocks) {
    block.require_within(Block::most_entries);
    if (block.size() == 0) continue;
    auto place = sorted.end();
    while (place != sorted.begin() && place[-1].end() > block.offset) --place;
    if (place != sorted.end() && place->offset < block.end()) {
      reject({owner, ": the blocks \"", place->name, "\" and \"", block.name, "\" overlap"});
    }
    sorted.insert(place, block);
  }
  return sorted;
}

/// StepOptions, validated and turned into the segments that the kernel walks.
template <Real T>
class Plan {
 public:
  /// For default options, which need no checks.
  explicit Plan(double default_decay)
      : ungrouped_{.end = unlimited, .decay = default_decay},
        largest_rate_scale_(1),
        largest_decay_(default_decay),
        operations_(ungrouped_.operations),
        plain_(default_decay == 0) {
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
    ungrouped_ = segment_for(owner, Group{}, unlimited);
    if (!options_.groups.empty()) split_by_groups(owner);
    plain_ = largest_decay_ == 0 && !has_penalty() && grouped_.empty() && !options_.clip_norm &&
             !options_.clip_value && options_.threads == 1;
    has_scan_options_ = has_penalty() || needs_norm() || any_frozen_ || options_.threads > 1;
  }

  [[nodiscard]] const StepOptions& options() const { return options_; }

  [[nodiscard]] Segments<T> segments() const {
    if (grouped_.empty()) return {&ungrouped_, 1};
    return {grouped_.data(), static_cast<Index>(grouped_.size())};
  }

  /// Segments that tell frozen entries from the others, and need tell nothing else.
  [[nodiscard]] Segments<T> frozen_segments() const {
    return any_frozen_ ? segments() : Segments<T>{&ungrouped_, 1};
  }

  /// Nothing happens around the rule, and there is one thread.
  [[nodiscard]] bool plain() const { return plain_; }
  /// Whether a driver's scan of g needs more than one thread, g and the bounds.
  [[nodiscard]] bool has_scan_options() const { return has_scan_options_; }
  /// Those of all segments.
  [[nodiscard]] unsigned operations() const { return operations_; }
  [[nodiscard]] bool needs_norm() const { return options_.clip_norm.has_value(); }
  [[nodiscard]] bool any_frozen() const { return any_frozen_; }
  [[nodiscard]] double largest_rate_scale() const { return largest_rate_scale_; }
  [[nodiscard]] double largest_decay() const { return largest_decay_; }
  [[nodiscard]] double largest_l2() const { return largest_l2_; }
  [[nodiscard]] double largest_l1() const { return largest_l1_; }
  [[nodiscard]] bool has_penalty() const { return largest_l2_ > 0 || largest_l1_ > 0; }
  /// Whether x may rest beside the minimum. A penalty is added after clipping, and may outweigh it.
  [[nodiscard]] bool shifts_fixed_point() const {
    return largest_decay_ > 0 || (has_penalty() && (options_.clip_norm || options_.clip_value));
  }

  /// How many of the entries of an x have state.
  [[nodiscard]] Index state_size(Index size) const {
    return (std::min)(size, own_end_) - (segments().end() - 1)->skipped;
  }

  [[nodiscard]] Index count_not_frozen(Index begin, Index end) const {
    Index count = 0;
    for_each_segment(begin, end, [&](Index first, Index last, const Segment<T>& segment) {
      count += segment.frozen ? 0 : last - first;
    });
    return count;
  }

  /// Calls `visit(first, last, segment)` for each segment's share of a range.
  void for_each_segment(Index begin, Index end, const auto& visit) const {
    for (const Segment<T>* segment = segments().holding(begin); begin < end; ++segment) {
      visit(begin, (std::min)(segment->end, end), *segment);
      begin = segment->end;
    }
  }

  /// Leaves all but some ranges, which are in order, to other rules: the rest is frozen here, and
  /// has no state.
  void restrict_to(const std::vector<IndexRange>& ranges) {
    std::vector<Segment<T>> kept;
    Index covered = 0;
    Index skipped = 0;
    for (const IndexRange& range : ranges) {
      if (range.begin > covered) kept.push_back({.end = range.begin, .frozen = true});
      skipped += range.begin - covered;
      for_each_segment(range.begin, range.end, [&](Index, Index last, Segment<T> segment) {
        segment.end = last;
        segment.skipped = skipped;
        kept.push_back(segment);
      });
      covered = range.end;
    }
    if (covered < unlimited) kept.push_back({.end = unlimited, .frozen = true, .skipped = skipped});
    grouped_ = std::move(kept);
    own_end_ = covered;
    any_frozen_ = has_scan_options_ = true;
    plain_ = false;
  }

  /// Where the last group ends.
  [[nodiscard]] Index least_size() const {
    return grouped_.size() < 2 ? 0 : grouped_[grouped_.size() - 2].end;
  }

  void require_within(Index size) const {
    if (blocks_ != nullptr) blocks_->require_within(*this, size);
  }

  /// Frozen entries cannot be projected, so they must be inside already.
  DESCENT_COLD void require_frozen_inside(const Box<T>& box, const T* x, Index size) const {
    for (Index i = 0; any_frozen_ && i < size; ++i) {
      if ((x[i] < box.lower[i] || x[i] > box.upper[i]) && segments().holding(i)->frozen) {
        reject({"the start is ", x[i], " at ", entry_name(i),
                ", which is frozen but outside its bounds"});
      }
    }
  }

  /// An entry's index, with its place in the block of a group if one holds it.
  [[nodiscard]] auto entry_name(Index index) const {
    return [this, index](TextSink out) {
      write_to(out, {"index ", index});
      if (blocks_ != nullptr) blocks_->write_place(*this, index, out);
    };
  }

  /// Of a group, or null.
  [[nodiscard]] const Block* block_holding(Index index) const {
    const Block* found = nullptr;
    for_each_block([&](const Block& block, const Group&) {
      if (index >= block.offset && index < block.end()) found = &block;
    });
    return found;
  }

  /// The options that affect the result.
  void remember(const StateVisitor& keep) const {
    keep.setting("clip_norm", options_.clip_norm);
    keep.setting("clip_value", options_.clip_value);
    for (const Segment<T>& segment : segments()) {
      keep.setting(
          segment.end == unlimited ? "other entries" : join({"entries below ", segment.end}),
          join({"decoupled_decay ", segment.decay, ", l2 ", segment.l2, ", rate_scale ",
                segment.rate_scale, segment.frozen ? ", frozen" : "",
                segment.l1 != 0 ? join({", l1 ", segment.l1}) : ""}));
    }
  }

 private:
  /// Pointers, so that a program without groups does not hold the code for their blocks.
  struct BlockFunctions {
    void (*require_within)(const Plan&, Index size);
    void (*write_place)(const Plan&, Index index, TextSink out);
  };

  static void require_blocks_within(const Plan& plan, Index size) {
    plan.for_each_block([size](const Block& block, const Group&) { block.require_within(size); });
  }

  static void write_place(const Plan& plan, Index index, TextSink out) {
    const Block* const block = plan.block_holding(index);
    if (block != nullptr) write_to(out, {" (", block->place_of(index), ")"});
  }

  void for_each_block(const std::invocable<const Block&, const Group&> auto& visit) const {
    for (const Group& group : options_.groups) {
      visit(group.block, group);
      for (const Block& block : group.blocks) visit(block, group);
    }
  }

  Segment<T> segment_for(std::string_view owner, const Group& group, Index end) {
    const double scale = checked(owner, {"rate_scale", group.rate_scale, range::non_negative});
    const double l2 = checked(owner, {"l2", group.l2.value_or(options_.l2), range::non_negative});
    const double l1 = checked(owner, {"l1", group.l1.value_or(options_.l1), range::non_negative});
    const double decay =
        checked(owner, {"decoupled_decay",
                        group.decoupled_decay.value_or(options_.decoupled_decay.value_or(0)),
                        range::non_negative});
    largest_rate_scale_ = (std::max)(largest_rate_scale_, scale);
    largest_decay_ = (std::max)(largest_decay_, scale * decay);
    largest_l2_ = (std::max)(largest_l2_, l2);
    largest_l1_ = (std::max)(largest_l1_, l1);
    any_frozen_ |= group.frozen;
    const Segment<T> segment{end,           static_cast<T>(scale), static_cast<T>(l2),
                             scale * decay, group.frozen,          static_cast<T>(l1)};
    operations_ |= segment.operations;
    return segment;
  }

  DESCENT_COLD void split_by_groups(std::string_view owner) {
    static constexpr BlockFunctions functions{require_blocks_within, write_place};
    blocks_ = &functions;
    std::vector<std::pair<const Block*, const Group*>> blocks;
    for_each_block([&](const Block& block, const Group& group) {
      block.require_within(Block::most_entries);
      auto place = blocks.end();
      while (place != blocks.begin() && place[-1].first->offset > block.offset) --place;
      if (block.size() > 0) blocks.insert(place, {&block, &group});
      if (group.blocks.empty() && block.name.empty() && block.size() == 0) {
        reject({owner, ": a group has no block"});
      }
    });
    const Block* previous = nullptr;
    for (const auto& [block, group] : blocks) {
      const Index covered = previous != nullptr ? previous->end() : 0;
      if (block->offset < covered) {
        reject(
            {owner, ": the groups of \"", previous->name, "\" and \"", block->name, "\" overlap"});
      }
      if (block->offset > covered) grouped_.push_back(segment_for(owner, Group{}, block->offset));
      grouped_.push_back(segment_for(owner, *group, block->end()));
      previous = block;
    }
    grouped_.push_back(ungrouped_);
  }

  StepOptions options_;
  Segment<T> ungrouped_;
  std::vector<Segment<T>> grouped_;
  const BlockFunctions* blocks_ = nullptr;  // with groups
  double largest_rate_scale_ = 0;
  double largest_decay_ = 0;
  double largest_l2_ = 0;
  double largest_l1_ = 0;
  Index own_end_ = unlimited;
  unsigned operations_ = Operation::none;
  bool any_frozen_ = false;
  bool has_scan_options_ = false;
  bool plain_ = false;
};

}  // namespace descent::detail
