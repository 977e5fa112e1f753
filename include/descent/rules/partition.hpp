#pragma once

#include <utility>
#include <vector>

#include "descent/rules/any_optimizer.hpp"

namespace descent {
namespace detail {

/// Gives a Partition its name. It takes no step: the rules of the parts do.
struct PartitionRule : rules::GradientDescent {
  static constexpr std::string_view name = "Partition";
};

}  // namespace detail

/// Other optimizers for some blocks of x, and one for the rest, as a single optimizer.
///
/// Each keeps its own rate, decay, l2, l1 and groups. Clipping, threads and `check_finite` are
/// those of the optimizer for the rest, and hold for all of x. The partition's own learning rate is
/// a factor on the rates of all, and starts at 1.
template <Parameter V>
class Partition : public detail::AnyOptimizerBase<V> {
  using T = ScalarOf<V>;
  using Base = detail::AnyOptimizerBase<V>;
  using Whole = detail::RuleKernel<detail::PartitionRule, T>;
  using Single = detail::Engine<detail::AnyRule<T>, T, detail::fixed_size<V>>;
  using Ranges = std::vector<detail::IndexRange>;
  static constexpr std::string_view owner = Whole::name();

 public:
  using BuiltIn = Partition;

  struct Part {
    AnyOptimizer<V> optimizer;
    std::vector<Block> blocks;  ///< for Muon, each is a matrix
  };

  /// Takes copies of the optimizers, which must not have stepped yet.
  Partition(const AnyOptimizer<V>& rest, const std::vector<Part>& parts)
      : Base(detail::AnyRule<T>(Whole({})), 1, 0, options_for_all(rest, parts)) {
    auto& all = detail::Access::engine(*this).parts.emplace();
    all.push_back({engine_for(rest, gaps_between(parts), {})});
    for (const Part& part : parts) {
      Ranges ranges;
      for (const Block& block : detail::in_order(owner, part.blocks)) {
        ranges.push_back({block.offset, block.end()});
      }
      all.push_back({engine_for(part.optimizer, ranges, part.blocks)});
    }
  }

 private:
  [[nodiscard]] Single engine_for(const AnyOptimizer<V>& optimizer, const Ranges& ranges,
                                  const std::vector<Block>& blocks) const {
    detail::require_given_rate(owner, optimizer);
    if (optimizer.steps() > 0) {
      detail::reject({owner, ": ", optimizer.name(), " has taken steps already; reset() it first"});
    }
    const auto& given = detail::Access::engine(optimizer);
    if (given.parts) {
      detail::reject({owner, ": a part is a Partition itself; list its optimizers in this one"});
    }
    StepOptions options = optimizer.step_options();
    options.threads = this->step_options().threads;
    Single engine{given.rule, given.clock, {owner, std::move(options), 0}};
    engine.form = given.form;
    engine.plan.restrict_to(ranges);
    engine.rule.use_blocks(blocks);
    return engine;
  }

  static Ranges gaps_between(const std::vector<Part>& parts) {
    std::vector<Block> blocks;
    for (const Part& part : parts) {
      if (part.blocks.empty())
        detail::reject({owner, ": ", part.optimizer.name(), " has no block"});
      blocks.insert(blocks.end(), part.blocks.begin(), part.blocks.end());
    }
    Ranges gaps;
    Index covered = 0;
    for (const Block& block : detail::in_order(owner, blocks)) {
      if (block.offset > covered) gaps.push_back({covered, block.offset});
      covered = block.end();
    }
    gaps.push_back({covered, detail::unlimited});
    return gaps;
  }

  /// The options of the rest, with a group wherever other ones hold.
  static StepOptions options_for_all(const AnyOptimizer<V>& rest, const std::vector<Part>& parts) {
    StepOptions all = rest.step_options();
    all.groups.clear();
    for (const auto& [begin, end] : gaps_between(parts)) add_groups(all, rest, begin, end, {});
    for (const Part& part : parts) {
      const StepOptions& own = part.optimizer.step_options();
      if ((own.clip_norm && own.clip_norm != all.clip_norm) ||
          (own.clip_value && own.clip_value != all.clip_value) ||
          (own.threads != 1 && own.threads != all.threads) ||
          (!own.check_finite && all.check_finite)) {
        detail::reject({owner, ": clip_norm, clip_value, threads and check_finite hold for all of ",
                        "x, so give them to the first optimizer, and not to ",
                        part.optimizer.name()});
      }
      for (const Block& block : part.blocks) {
        add_groups(all, part.optimizer, block.offset, block.end(), block);
      }
    }
    return all;
  }

  /// `whole` is the block that the range is, if any.
  static void add_groups(StepOptions& all, const AnyOptimizer<V>& optimizer, Index begin, Index end,
                         const Block& whole) {
    const auto& plan = detail::Access::engine(optimizer).plan;
    plan.for_each_segment(begin, end, [&](Index first, Index last, const auto& segment) {
      const Block* const named = plan.block_holding(first);
      if (named == nullptr && whole.size() == 0) return;
      Block block = named != nullptr ? *named : whole;
      if (block.offset != first || block.end() != last) {
        block = {detail::join({block.name, " from its entry ", first - block.offset}), first,
                 last - first};
      }
      const auto scale = static_cast<double>(segment.rate_scale);
      all.groups.push_back({block, scale, scale > 0 ? segment.decay / scale : 0,
                            static_cast<double>(segment.l2), segment.frozen,
                            static_cast<double>(segment.l1)});
    });
  }
};

template <Optimizer O>
Partition(const O&, const std::vector<typename Partition<ParametersOf<O>>::Part>&)
    -> Partition<ParametersOf<O>>;

}  // namespace descent
