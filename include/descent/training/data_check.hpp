#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "descent/core/bounds.hpp"
#include "descent/io/state_snapshot.hpp"
#include "descent/training/data_sums.hpp"
#include "descent/training/options.hpp"
#include "descent/training/train_state.hpp"

// The data is seen only through the loss. So a checkpoint holds sums of the loss and its gradient
// over the run's batches, all at one point, and a resumed run computes them again.

namespace descent::detail {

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
    if (pass_.draws >= draws_of_run() || pass_.repeats) return true;
    return continue_from(users, pass_.draws == 0 ? Pass{origin_, run_.x} : pass_);
  }

  /// The same for a run that is over. All its sums are taken at the point that it returns, so a
  /// change that they miss leaves the loss and the gradient of that point as they are.
  DESCENT_COLD bool finish(Stateful auto& users) {
    if (!is_finished_) is_finished_ = continue_from(users, {origin_, run_.result_point()});
    return is_finished_;
  }

  DESCENT_COLD void remember(const StateVisitor& keep) {
    saved_draws_ = pass_.draws;
    saved_sums_.clear();
    for (const Group& group : pass_.groups) {
      saved_sums_.push_back(group.loss.value());
      saved_sums_.push_back(group.gradient.value());
    }
    keep(pass_.point);
    keep(origin_);
    keep(first_gradient_);
    keep(draws_before_);
    keep(saved_draws_);
    keep(saved_sums_);
    if (draws_before_ < 0 || saved_draws_ < 0 || saved_draws_ > most_draws() ||
        std::ssize(saved_sums_) != 2 * (std::min)(saved_draws_, most_groups) ||
        (saved_draws_ > 0 && shape_as<V>(pass_.point) != shape_as<V>(run_.x))) {
      keep.refuse("is damaged: its sums over the data are impossible");
    }
  }

  /// Whether the data gives the sums that were loaded.
  DESCENT_COLD bool matches(Stateful auto& users) {
    pass_ = {origin_, std::move(pass_.point)};
    replay(users, pass_, saved_draws_, false);
    Index inexact = 0;
    Index different = 0;
    for (std::size_t k = 0; k < pass_.groups.size(); ++k) {
      const auto& [loss, gradient] = pass_.groups[k];
      if (loss.differs_from(saved_sums_[2 * k])) return false;
      inexact += gradient.value() != saved_sums_[(2 * k) + 1] ? 1 : 0;
      different += gradient.differs_from(saved_sums_[(2 * k) + 1]) ? 1 : 0;
    }
    // Other rounding changes nearly every gradient a little, and a few by much: those where it
    // moves a sample across a kink, such as that of a ReLU.
    return 2 * different <= inexact;
  }

 private:
  /// Batch k adds to group k modulo this, so the sums take at most 64 kB in a file.
  static constexpr std::int64_t most_groups = 4096;

  struct Group {
    RoundedSum loss;
    RoundedSum gradient;
  };

  struct Pass {
    StateSnapshot users{};  ///< after its last draw
    V point = blank<V>();
    std::int64_t draws = 0;  ///< batches, and ends of a source's epochs
    std::vector<Group> groups{};
    StateSnapshot source{};  ///< at the start of its epoch
    bool repeats = false;    ///< the source's next epoch is its last one again
  };

  [[nodiscard]] Index batch_size() const {
    const Index size = run_.batches.batch_size();
    if (!std::same_as<T, float>) return size;
    const auto pieces = static_cast<Index>(updates_per_epoch(size, largest_float_batch));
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

  bool continue_from(Stateful auto& users, Pass pass) {
    replay(users, pass, draws_of_run(), true);
    if (run_.processes.interrupted()) return false;
    pass_ = std::move(pass);
    return true;
  }

  /// Continues a pass to so many draws, and leaves the state of the users as it was.
  DESCENT_NOINLINE void replay(Stateful auto& users, Pass& pass, std::int64_t draws,
                               bool ends_at_repeat) {
    const StateSnapshot before(users);
    on_exception(
        [&] {
          pass.users.restore_if_changed(users);
          std::conditional_t<is_sparse, SparseGradient<V>, V> g(run_.x);
          const RandomDirection<T> direction(size_of(run_.x));
          while (pass.draws < draws && !(ends_at_repeat && pass.repeats) &&
                 !run_.processes.interrupted()) {
            if (pass.draws < most_groups) pass.groups.emplace_back();
            if (auto batch = draw(pass)) add(pass, evaluate(pass.point, *batch, g), g, direction);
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

  double evaluate(V& point, auto& batch, auto& g) {
    const auto loss = [&] { return call_within(run_.loss, run_.box, point, batch, g); };
    return static_cast<double>(run_.processes.evaluate(point, [&] {
      if constexpr (is_sparse) {
        return g.clear(), loss();
      } else {
        return with_fresh_gradient(point, g, loss);
      }
    }));
  }

  /// A batch whose loss is not finite counts as 0.
  void add(Pass& pass, double loss, const auto& g, const RandomDirection<T>& direction) const {
    if (!is_finite(loss)) return;
    Projection projection;
    if constexpr (is_sparse) {
      Access::pieces(g).for_each([&](Index index, Index count, const T* values) {
        direction.add_to(projection, index, count, values);
      });
    } else {
      direction.add_to(projection, 0, size_of(g), data_of(g));
    }
    Group& group = pass.groups[static_cast<std::size_t>(pass.draws % most_groups)];
    const double weight = random_weight(pass.draws);
    const double gradient_size = std::sqrt(projection.squared_norm) + first_gradient_;
    group.loss.add(weight, loss,
                   rounding_error_of<T>(loss, static_cast<double>(run_.state.first_loss)));
    group.gradient.add(weight, projection.value, rounding_error_of<T>(gradient_size, 0.0));
  }

  Trainer& run_;
  Data& data_;
  TrainOptions<V> order_;
  std::optional<Batches> samples_;  // of `train`, until all have been added

  StateSnapshot origin_;           // the users' state before the first draw
  double first_gradient_ = 0;      // near a minimum, the error of a gradient goes by this
  std::int64_t draws_before_ = 0;  // from a source, before the sums began
  Pass pass_;
  bool is_finished_ = false;
  std::int64_t saved_draws_ = 0;
  std::vector<double> saved_sums_;
};

}  // namespace descent::detail
