#pragma once

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <istream>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include "descent/core/fingerprint.hpp"
#include "descent/io/checkpoint.hpp"
#include "descent/training/data_check.hpp"
#include "descent/training/trainer.hpp"

namespace descent::detail {

template <Real T>
void remember_bounds(const StateVisitor& keep, const Box<T>& box, Index size) {
  if (!box) return;
  keep.setting("bounds", join({"fingerprints ", fingerprint(box.lower, size), " and ",
                               fingerprint(box.upper, size)}));
}

/// The options that decide which update comes next. The number of epochs is not one of them.
template <Parameter V>
void remember_training_options(const StateVisitor& keep, const TrainOptions<V>& options,
                               const auto& batches, const V& x) {
  batches.remember_settings(keep, options);
  keep.setting("skip_non_finite", options.skip_non_finite);
  remember_bounds(keep, options.bounds.box_for(x), size_of(x));
  if (options.average > 0) keep.setting("average", options.average);
}

/// The loss of one update. A resumed run computes it again, to see that the data is the same.
template <Real Value>
struct KnownLoss {
  Place place{};
  Value value = 0;

  void remember(const StateVisitor& keep) {
    for (std::int64_t* count : {&place.epochs, &place.position, &place.iterations}) {
      keep(*count);
      require_count(keep, *count);
    }
    keep(value);
  }
};

/// Writes the checkpoint of a Trainer, and resumes from it. With no path it does nothing.
///
/// An x is written as good only after the batches that follow were finite at it. Where those cannot
/// be evaluated, the file holds the last good point beside x.
template <class Trainer, class Data>
class TrainCheckpoint {
  using V = typename Trainer::V;
  using T = ScalarOf<V>;
  using Batches = std::remove_reference_t<decltype(Trainer::batches)>;
  using LossFunction = std::remove_reference_t<decltype(Trainer::loss)>;
  static constexpr bool can_redraw = Batches::can_repeat || Stateful<Batches>;

 public:
  /// `data` is the sample count or the source.
  TrainCheckpoint(Trainer& trainer, Data& data)
      : run_(trainer), path_(trainer.options.checkpoint), data_check_(trainer, data) {}

  /// Continues from the file if there is one. A refusal leaves everything as it was. Returns
  /// whether the run goes on from a file.
  [[nodiscard]] bool resume() {
    if (!is_named()) return false;
    if (checks_all_samples()) data_check_.start(*this);
    std::error_code error;
    const bool is_root = run_.processes.is_root();
    const bool present = is_root && std::filesystem::status(path_, error).type() !=
                                        std::filesystem::file_type::not_found;
    std::ifstream file;
    if (present) file = open_checkpoint(path_);
    run_.processes.broadcast(present ? &file : nullptr, [this](std::istream& in) { read(in); });
    // Fails before the first epoch if the file cannot be written.
    if (is_root && !(present && run_.is_finished())) AtomicFile<>{path_};
    return resumed_epochs_ >= 0;
  }

  /// Whether the loss that the file holds is another now. False if that cannot be known.
  [[nodiscard]] bool next_batch_has_changed() {
    if constexpr (can_redraw) {
      if (const Known known = last_known_) return !is_same(evaluate_again(*known), *known);
    }
    return false;
  }

  /// Whether a loss differs from a saved one by no more than rounding might make it.
  [[nodiscard]] bool is_same(Wide<T> loss, Wide<T> saved) const {
    return std::abs(loss - saved) <= rounding_error_of<T>(saved, run_.state.first_loss);
  }

  void request() {
    if (!is_named()) return;
    if constexpr (can_redraw) {
      if (checks_all_samples() &&
          !(run_.is_finished() ? data_check_.finish(*this) : data_check_.extend(*this))) {
        return;
      }
    }
    due_ = run_.state;
    users_state_ = StateSnapshot(*this);
  }

  void cancel() { due_.reset(); }

  /// `sum` is finite, and was evaluated at x.
  DESCENT_INLINE void confirm(const BatchSum<T>& sum) {
    if (!is_named()) return;
    data_check_.note_gradient(static_cast<double>(sum.size.largest));
    if (due_) write({{due_->place, sum.loss}}, false);
    last_known_ = {{run_.state.place, sum.loss}};
  }

  /// Writes a checkpoint that is due after an exception. An error in writing is dropped, so that
  /// the first exception is the one reported.
  void save_if_due() {
    if (is_named() && due_)
      catching<CheckpointError>([this] { write(loss_at_last_good_point(), true); });
  }

  /// Checks x on the next batches and saves it. Returns `stop`, or `non_finite` if that check
  /// fails.
  Stop finish(Stop stop) {
    if (!is_named() || stop == Stop::non_finite) return stop;
    const bool stopped_early = stop == Stop::early_stopping;
    if (resumed_evaluations_ == run_.state.evaluations &&
        resumed_epochs_ == run_.state.place.epochs)
      return stop;
    run_.state.stopped_early = stopped_early;
    request();
    const BatchSum<T> sum =
        can_redraw ? evaluate_next_update(run_.x, run_.state.place) : BatchSum<T>{};
    run_.processes.agree({});
    if (sum.is_usable()) {
      run_.mark_checked();
      write({{run_.state.place, sum.loss}}, false);
    } else if (sum.failed && !stopped_early) {
      cancel();
      return run_.fail(sum);
    } else {
      write(loss_at_last_good_point(), sum.batches > 0);
    }
    return stop;
  }

  /// The state that drawing and evaluating a batch can change. A callback may hold some of it, such
  /// as the generator of a loss that is a lambda.
  void remember(const StateVisitor& keep) {
    run_.callbacks.remember(keep);
    if constexpr (Stateful<LossFunction>) {
      keep.setting("state of", "the loss");
      run_.loss.remember(keep);
    }
    if constexpr (Stateful<Batches>) {
      keep.setting("state of", "the source");
      run_.batches.remember(keep);
    }
  }

 private:
  /// Never on bare metal, whose programs then hold no code for files.
  [[nodiscard]] bool is_named() const { return has_operating_system && !path_.empty(); }

  using Known = std::optional<KnownLoss<Wide<T>>>;

  [[nodiscard]] bool checks_all_samples() const {
    return can_redraw && run_.options.check_all_samples;
  }

  /// The first update from `place` on that is not skipped, within its epoch.
  BatchSum<T> evaluate_next_update(V& point, const Place& place) {
    BatchSum<T> sum{place};
    restoring_state_of(*this, [&] {
      while (sum.samples == 0 && !sum.failed && !sum.ends_epoch)
        sum = run_.evaluate_batches(point, sum.end);
    });
    return sum;
  }

  /// It can be computed again only if neither the batch nor the loss depends on what came before.
  [[nodiscard]] Known loss_at_last_good_point() const {
    return Batches::can_repeat && !Stateful<LossFunction> ? last_known_ : std::nullopt;
  }

  /// `failed_at_x` if the batches after x failed, and did not just run out.
  void write(Known known, bool failed_at_x) {
    if (!due_) return;
    TrainState<Wide<T>> state = *due_;
    due_.reset();
    if (!run_.processes.is_root()) return;
    std::optional<V> fallback;
    if (!run_.x_is_checked) fallback = run_.last_good_point();
    const V* weights = run_.callbacks.best_point();
    if (weights == nullptr && fallback && failed_at_x) {
      weights = run_.average_at(*fallback, state.place.iterations - 1);
      if (weights == nullptr) weights = &*fallback;
    }
    if (weights == nullptr) weights = &run_.weights();
    const auto training = [&](RecordWriter& out) {
      out.part("training");
      remember_run(StateVisitor(out), checkpoint_version, state, known, fallback);
      out.bytes().records(users_state_.records());
      if (checks_all_samples()) {
        out.part("data");
        data_check_.remember(StateVisitor(out));
      }
      write_layout(out, run_.options.layout);
    };
    const std::int64_t total = run_.total_updates();
    write_file(path_, [&](ByteSink sink) {
      write_checkpoint(sink, run_.optimizer, run_.x, weights == &run_.x ? nullptr : weights,
                       total > 0 ? total - state.place.iterations : longest_run, training);
    });
  }

  void remember_run(const StateVisitor& keep, int version, TrainState<Wide<T>>& state, Known& known,
                    std::optional<V>& fallback) {
    remember_training_options(keep, run_.options, run_.batches, run_.x);
    state.remember(keep, version);
    if (version > 1) {
      keep(known);
      keep(fallback);
    }
    run_.average.remember(keep);
  }

  void read(std::istream& file) {
    const StateSnapshot before(*this);
    Reader reader(file, quoted(path_));
    on_exception(
        [&] { read_records(reader, [&](RecordReader& in) { read_and_verify(reader, in); }); },
        [&](const std::exception*) { before.restore(*this); });
  }

  void read_and_verify(const Reader& reader, RecordReader& in) {
    const StateVisitor keep(in);
    auto optimizer = run_.optimizer;
    const Shape shape = shape_as<V>(run_.x);
    run_.x = read_optimizer(in, optimizer, shape);
    if (in.next_part() != "training") {
      keep.refuse("was written by save, not by train; use load to start from it");
    }
    in.expect("is for another training run", "; remove it to start afresh");
    Known known;
    remember_run(keep, in.version(), run_.state, known, run_.fallback);
    remember(keep);
    const bool has_sums = read_optional_parts(in);
    reader.require_end();

    const V* const best = run_.callbacks.best_point();
    if (run_.batches.is_exhausted(run_.state.place) ||
        (known && run_.batches.is_exhausted(known->place)) ||
        (run_.fallback && shape_as<V>(*run_.fallback) != shape) ||
        (best != nullptr && shape_as<V>(*best) != shape)) {
      refuse_place(keep);
    }
    if (!run_.options.resume_on_new_data) require_same_data(keep, known, has_sums);
    if (checks_all_samples() && (run_.options.resume_on_new_data || !has_sums))
      data_check_.start(*this);
    run_.optimizer = std::move(optimizer);
    run_.update.start_from(run_.x);
    run_.x_is_checked = !run_.fallback;
    last_known_ = known;
    resumed_evaluations_ = run_.state.evaluations;
    resumed_epochs_ = run_.state.place.epochs;
  }

  /// Returns whether the file has sums over the data.
  DESCENT_COLD bool read_optional_parts(RecordReader& in) {
    std::string part = in.next_part();
    const bool has_sums = part == "data";
    if (has_sums) {
      data_check_.remember(StateVisitor(in));
      part = in.next_part();
    }
    if (part == "layout") {
      require_same_layout(in, size_of(run_.x), run_.options.layout);
      part = in.next_part();
    }
    require_part(in, part, "end");
    return has_sums;
  }

  void require_same_data(const StateVisitor& keep, const Known& known,
                         [[maybe_unused]] bool has_sums) {
    if constexpr (can_redraw) {
      if (known) require_same_loss(keep, *known);
      if (!has_sums || !checks_all_samples()) return;
      const bool matches = data_check_.matches(*this);
      run_.processes.agree({});
      if (matches) return;
      keep.refuse(join({"is for other data or another loss: the loss or its gradient has changed ",
                        "on samples that it was trained on", advice}));
    } else {
      keep.refuse(join({"cannot be resumed: the source has no member remember(keep), so its place ",
                        "in the data is unknown", advice}));
    }
  }

  BatchSum<T> evaluate_again(const KnownLoss<Wide<T>>& known) {
    const BatchSum<T> sum =
        evaluate_next_update(run_.fallback ? *run_.fallback : run_.x, known.place);
    run_.processes.agree({});
    return sum;
  }

  [[nodiscard]] bool is_same(const BatchSum<T>& sum, const KnownLoss<Wide<T>>& known) const {
    return sum.is_usable() && is_same(sum.loss, known.value);
  }

  void require_same_loss(const StateVisitor& keep, const KnownLoss<Wide<T>>& known) {
    const BatchSum<T> sum = evaluate_again(known);
    if (is_same(sum, known)) return;
    keep.refuse(join({"is for other data or another loss: the loss of update ",
                      known.place.iterations + 1, " is ", known.value, " there, but ",
                      sum.is_usable() ? Phrase(sum.loss) : "missing or not finite",
                      " here. A loss with random numbers must take them from batch.seed,",
                      " or remember its generator", advice}));
  }

  static constexpr const char* advice =
      ". Remove the file to start afresh, or set resume_on_new_data to go on regardless";

  Trainer& run_;
  const std::filesystem::path& path_;
  DataCheck<Trainer, Data> data_check_;
  std::optional<TrainState<Wide<T>>> due_;
  StateSnapshot users_state_;  // as it was when the checkpoint became due
  Known last_known_;
  std::int64_t resumed_evaluations_ = -1;
  std::int64_t resumed_epochs_ = -1;
};

}  // namespace descent::detail
