#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "descent/core/bounds.hpp"
#include "descent/io/state_snapshot.hpp"
#include "descent/linear/passes.hpp"
#include "descent/support/precision.hpp"
#include "descent/support/random.hpp"
#include "descent/training/options.hpp"
#include "descent/training/train_state.hpp"

// The data is seen only through the loss. So a checkpoint holds sums of the loss and its gradient
// over the run's batches, all at one point, and a resumed run computes them again. How they are
// formed is part of the format.

namespace descent::detail {

/// By how much a mean of this size may differ on another machine or number of ranks. Near 0 that
/// error is absolute, and goes by the `first` such mean of the run.
template <Real T, Real Value>
Value rounding_error_of(Value mean, Value first) {
  return product(root_of_epsilon<T>(3) * root_of_epsilon<T>(3) * Value{1}, std::abs(mean)) +
         product(epsilon_of<T> * Value{1}, std::abs(first));
}

/// A weighted sum, and the rounding error that it may have.
struct RoundedSum {
  double value = 0;
  double squared_error = 0;

  void add(double weight, double term, double error) {
    value += product(weight, term);
    squared_error += product(error, error);
  }
  [[nodiscard]] bool differs_from(double other) const {
    return std::abs(value - other) > std::sqrt(squared_error);
  }
};

/// Tells whether the samples that a run has trained on are still the same.
template <class Trainer, class Data>
class DataCheck {
  using V = typename Trainer::V;
  using T = ScalarOf<V>;
  using Batches = std::remove_reference_t<decltype(Trainer::batches)>;
  using LossFunction = std::remove_reference_t<decltype(Trainer::loss)>;
  static constexpr bool is_sparse = SparseLoss<LossFunction, V, typename Batches::Type>;

 public:
  /// `data` is the sample count or the source.
  DataCheck(Trainer& run, Data& data) : run_(run), data_(data) {}

  /// Forgets all sums, and starts them where the run is. `users` is the state that a batch depends
  /// on: that of the loss, the source and the callbacks.
  DESCENT_COLD void start(Stateful auto& users) {
    draws_before_ = run_.state.evaluations + run_.state.place.epochs;
    origin_ = StateSnapshot(users);
    pass_ = {origin_};
  }

  void note_gradient(double largest_entry) {
    if (first_gradient_ == 0) first_gradient_ = largest_entry;
  }

  /// Adds the batches that the run has seen since the last call. Returns false, with nothing added,
  /// if another process has stopped the run.
  DESCENT_COLD bool extend(Stateful auto& users) {
    const std::int64_t draws = draws_of_run();
    if (pass_.draws >= draws || pass_.repeats) return true;
    if (pass_.draws == 0) point_ = run_.x;
    Pass longer = pass_;
    replay(users, longer, draws, true);
    if (run_.processes.interrupted()) return false;
    pass_ = std::move(longer);
    return true;
  }

  DESCENT_COLD void remember(const StateVisitor& keep) {
    saved_draws_ = pass_.draws;
    saved_sums_.clear();
    for (const Group& group : pass_.groups) {
      saved_sums_.push_back(group.loss.value);
      saved_sums_.push_back(group.gradient.value);
    }
    keep(point_);
    keep(origin_);
    keep(first_gradient_);
    keep(draws_before_);
    keep(saved_draws_);
    keep(saved_sums_);
    if (draws_before_ < 0 || saved_draws_ < 0 || saved_draws_ > most_draws() ||
        std::ssize(saved_sums_) != 2 * (std::min)(saved_draws_, most_groups) ||
        (saved_draws_ > 0 && shape_as<V>(point_) != shape_as<V>(run_.x))) {
      keep.refuse("is damaged: its sums over the data are impossible");
    }
  }

  /// Whether the data gives the sums that were loaded.
  DESCENT_COLD bool matches(Stateful auto& users) {
    pass_ = {origin_};
    replay(users, pass_, saved_draws_, false);
    Index inexact = 0;
    Index different = 0;
    for (std::size_t k = 0; k < pass_.groups.size(); ++k) {
      const auto& [loss, gradient] = pass_.groups[k];
      if (loss.differs_from(saved_sums_[2 * k])) return false;
      inexact += gradient.value != saved_sums_[(2 * k) + 1] ? 1 : 0;
      different += gradient.differs_from(saved_sums_[(2 * k) + 1]) ? 1 : 0;
    }
    // Other rounding changes nearly every gradient a little, and a few by much: those where it
    // moves a sample across a kink, such as that of a ReLU.
    return 2 * different <= inexact;
  }

 private:
  /// Batch k adds to group k modulo this, so the sums take at most 64 kB in a file.
  static constexpr std::int64_t most_groups = 4096;
  /// In the mean of a larger batch, one sample would be lost in the rounding of a float.
  static constexpr Index largest_float_batch = 1024;

  struct Group {
    RoundedSum loss;
    RoundedSum gradient;
  };

  struct Pass {
    StateSnapshot users{};   ///< after its last draw
    std::int64_t draws = 0;  ///< batches, and ends of a source's epochs
    std::vector<Group> groups{};
    StateSnapshot source{};  ///< at the start of its epoch
    bool repeats = false;    ///< the source's next epoch is its last one again
  };

  /// From 1/2 to 1 in size, with either sign, so that changes neither vanish nor cancel.
  static double weight_of(std::int64_t index) {
    const double uniform = SplitMix64(static_cast<std::uint64_t>(index)).uniform();
    return uniform < 0.5 ? uniform - 1 : uniform;
  }

  [[nodiscard]] Index batch_size() const {
    const Index size = run_.batches.batch_size();
    if (!std::same_as<T, float>) return size;
    const Index pieces = updates_per_epoch(size, largest_float_batch);
    return ((size - 1) / pieces) + 1;
  }

  [[nodiscard]] std::int64_t most_draws() const {
    if constexpr (Batches::can_repeat) {
      return updates_per_epoch(data_, batch_size());
    } else {
      return run_.state.evaluations + run_.state.place.epochs - draws_before_;
    }
  }

  /// Samples come in the order of the first epoch, unless they are drawn by their weights.
  [[nodiscard]] std::int64_t draws_of_run() const {
    if constexpr (Batches::can_repeat) {
      const Place& place = run_.state.place;
      if (place.epochs == 0 && place.position == 0) return 0;
      if (place.epochs == 0 && run_.options.sampling_weights.values().empty())
        return updates_per_epoch(static_cast<Index>(place.position), batch_size());
    }
    return most_draws();
  }

  /// Continues a pass to so many draws, and leaves the state of the users as it was.
  DESCENT_NOINLINE void replay(Stateful auto& users, Pass& pass, std::int64_t draws,
                               bool ends_at_repeat) {
    const StateSnapshot before(users);
    on_exception(
        [&] {
          pass.users.restore_if_changed(users);
          std::conditional_t<is_sparse, SparseGradient<V>, V> g(run_.x);
          while (pass.draws < draws && !(ends_at_repeat && pass.repeats) &&
                 !run_.processes.interrupted()) {
            if (pass.draws < most_groups) pass.groups.emplace_back();
            if (auto batch = draw(pass)) add(pass, evaluate(*batch, g), g);
            ++pass.draws;
          }
          pass.users = StateSnapshot(users);
        },
        [&](const std::exception*) { before.restore_if_changed(users); });
    before.restore_if_changed(users);
    if (pass.draws == most_draws()) samples_.reset();
  }

  auto draw(Pass& pass) {
    Place place;
    if constexpr (Batches::can_repeat) {
      if (!samples_) {
        order_.batch_size = batch_size();
        order_.seed = run_.options.seed;
        order_.shuffle = run_.options.shuffle;
        samples_.emplace(data_, order_);
      }
      place.position = pass.draws * order_.batch_size;
      return samples_->draw(place);
    } else {
      if (pass.draws == 0) pass.source = StateSnapshot(run_.batches);
      auto batch = run_.batches.draw(place);
      pass.repeats = false;
      if (!batch) {
        const StateSnapshot last = std::exchange(pass.source, StateSnapshot(run_.batches));
        pass.repeats = last.records() == pass.source.records();
      }
      return batch;
    }
  }

  double evaluate(auto& batch, auto& g) {
    const auto loss = [&] { return call_within(run_.loss, run_.box, point_, batch, g); };
    return static_cast<double>(run_.processes.evaluate(point_, [&] {
      if constexpr (is_sparse) {
        return g.clear(), loss();
      } else {
        return with_fresh_gradient(point_, g, loss);
      }
    }));
  }

  /// What is not finite counts as 0.
  void add(Pass& pass, double loss, const auto& g) const {
    if (!is_finite(loss)) return;
    RoundedSum projection;  // its `squared_error` is the squared norm
    const auto project = [&](Index first, const T* entries, Index count) {
      for (Index i = 0; i < count; ++i) {
        const auto entry = static_cast<double>(entries[i]);
        if (is_finite(entry)) projection.add(weight_of(first + i), entry, entry);
      }
    };
    if constexpr (is_sparse) {
      auto& pieces = Access::pieces(g);
      pieces.for_each(
          [&](Index index, Index count, const T* values) { project(index, values, count); });
    } else {
      project(0, data_of(g), size_of(g));
    }
    Group& group = pass.groups[static_cast<std::size_t>(pass.draws % most_groups)];
    const double weight = weight_of(pass.draws);
    const double gradient_size = std::sqrt(projection.squared_error) + first_gradient_;
    group.loss.add(weight, loss,
                   rounding_error_of<T>(loss, static_cast<double>(run_.state.first_loss)));
    group.gradient.add(weight, projection.value, rounding_error_of<T>(gradient_size, 0.0));
  }

  Trainer& run_;
  Data& data_;
  TrainOptions<V> order_;
  std::optional<Batches> samples_;  // of `train`, until all have been added

  V point_ = blank<V>();
  StateSnapshot origin_;           // the users' state before the first draw
  double first_gradient_ = 0;      // near a minimum, the error of a gradient goes by this
  std::int64_t draws_before_ = 0;  // from a source, before the sums began
  Pass pass_;
  std::int64_t saved_draws_ = 0;
  std::vector<double> saved_sums_;
};

}  // namespace descent::detail
