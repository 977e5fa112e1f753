// A run that is stopped anywhere, in any way, and resumed equals the unbroken one.

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <csignal>
#include <optional>
#include <random>
#include <sstream>

#include "support/catch.hpp"
#include "support/numbers.hpp"
#include "support/scratch.hpp"
#include "training/fit.hpp"

namespace property_test {
namespace {

using descent::Control;
using Eigen::Index;
using fit::Vector;

enum class Input { dense, sparse, source };
enum class Way { callback, epoch_callback, loss_throws, callback_throws, last_epoch, kill };

/// Ends a run the `after`th time that it passes the place that `way` names.
struct Interruption {
  std::optional<Way> way{};
  int after = 0;

  bool strikes(Way here) { return way == here && --after == 0; }
};
struct Interrupted {};

/// Weights each batch at random, by a generator of its own and by the batch's seed.
struct Loss {
  Interruption* interruption;
  bool has_bad_sample;
  std::mt19937 engine{7};

  double operator()(const Vector& x, const descent::Batch& batch, Vector& g) {
    const double weight = 1 + (0.1 * static_cast<double>((engine() + batch.seed) % 3));
    if (interruption->strikes(Way::loss_throws)) throw Interrupted();
#ifndef _WIN32
    if (interruption->strikes(Way::kill)) kill(getpid(), SIGKILL);
#endif
    if (has_bad_sample && batch[0] % 11 == 0) return support::nan();
    const double value = fit::loss(x, batch, g);
    g *= weight;
    return weight * value;
  }
  void remember(const descent::StateVisitor& keep) { keep(engine); }
};

struct SparseLoss : Loss {
  double operator()(const Vector& x, const descent::Batch& batch,
                    descent::SparseGradient<Vector>& g) {
    Vector dense = Vector::Zero(3);
    const double value = Loss::operator()(x, batch, dense);
    for (const Index sample : batch.first(std::min<std::size_t>(2, batch.size())))
      g.add(sample % 3, dense[sample % 3]);
    return value;
  }
};

/// Epochs and batches of random lengths.
struct Source {
  std::mt19937 engine{3};
  int left = 4;

  std::optional<std::vector<Index>> operator()() {
    if (left-- == 0) return left = 2 + static_cast<int>(engine() % 5), std::nullopt;
    std::vector<Index> samples(1 + (engine() % 6));
    for (Index& sample : samples) sample = static_cast<Index>(engine() % 100);
    return samples;
  }
  void remember(const descent::StateVisitor& keep) {
    keep(engine);
    keep(left);
  }
};

/// Keeps state of several shapes, changes the rate, and interrupts.
struct Watcher {
  Interruption* interruption;
  int rate_change;
  Eigen::MatrixXd products{};  // empty until the second epoch

  Control operator()(const descent::Iterate<Vector>& at) {
    if (at.epoch == 2 && products.size() == 0) products.setZero(3, 3);
    if (at.epoch >= 2) products += at.x * at.gradient.transpose();
    if (interruption->strikes(Way::callback_throws)) throw Interrupted();
    return interruption->strikes(Way::callback) ? Control::stop : Control::proceed;
  }
  Control on_epoch(const descent::Epoch<Vector>& epoch,
                   descent::AnyOptimizer<Vector>& optimizer) const {
    if (epoch.epoch == 2 && rate_change == 1) optimizer.set_learning_rate(0.02);
    if (epoch.epoch == 2 && rate_change == 2) {
      optimizer.set_learning_rate(
          descent::schedule::warmup(9, descent::schedule::cosine(0.05, 70)));
    }
    return interruption->strikes(Way::epoch_callback) ? Control::stop : Control::proceed;
  }
  void remember(const descent::StateVisitor& keep) { keep(products); }
};

descent::TrainOptions<Vector> random_options(support::Random& random, Input input) {
  descent::TrainOptions<Vector> options{.epochs = 2 + random.below(5),
                                        .batch_size = 7 + random.below(40),
                                        .seed = static_cast<std::uint64_t>(random.below(99)),
                                        .accumulate = 1 + random.below(3),
                                        .shuffle = random.below(4) > 0,
                                        .skip_non_finite = random.below(3) == 0,
                                        .checkpoint_every = std::int64_t{2} * random.below(3)};
  if (random.below(2) == 0) options.bounds = {-0.4, 0.3};
  if (random.below(2) == 0) options.average = 0.8;
  if (input != Input::source && options.shuffle && random.below(3) == 0) {
    options.sampling_weights = Vector::LinSpaced(fit::sample_count, 0, 1).eval();
  }
  options.validation = fit::validation;
  return options;
}

/// Every bit that the run of this seed leaves behind.
std::string run(std::uint64_t seed, const std::filesystem::path& checkpoint,
                Interruption interruption = {}) {
  support::Random random(seed);
  const auto input = static_cast<Input>(seed % 3);
  descent::TrainOptions<Vector> options = random_options(random, input);
  options.checkpoint = checkpoint;
  if (checkpoint.empty()) options.checkpoint_every = 0;
  if (interruption.way == Way::last_epoch) options.epochs = interruption.after % options.epochs;

  const descent::StepOptions step_options{.decoupled_decay = 0.1 * random.below(2),
                                          .clip_norm = 0.5 + random.below(9)};
  descent::AnyOptimizer<Vector> optimizer = descent::Adam<Vector>(
      {.learning_rate = descent::schedule::inverse_time(0.1, 0.01)}, step_options);
  if (random.below(2) == 0) optimizer.set_learning_rate(0.05);
  Loss loss{&interruption, options.skip_non_finite};
  Watcher watcher{&interruption, random.below(3)};
  descent::EarlyStopping<Vector> early({.patience = 1 + random.below(5)});
  descent::ReduceOnPlateau<Vector> plateau({.factor = 0.5, .patience = random.below(3)});
  descent::History history;
  descent::KeepBest<Vector> best;

  descent::TrainResult<Vector> result;
  if (input == Input::dense) {
    result = train(optimizer, loss, fit::start(), fit::sample_count, options, watcher, early,
                   plateau, history, best);
  } else if (input == Input::sparse) {
    result = train(optimizer, SparseLoss{loss}, fit::start(), fit::sample_count, options, watcher,
                   plateau, history);
  } else {
    result = train_on(optimizer, loss, fit::start(), Source(), options, watcher, early, history);
  }
  std::ostringstream bits;
  bits << std::hexfloat << result.stop << ' ' << result.value << ' ' << result.epochs << ' '
       << result.iterations << ' ' << result.evaluations << ' ' << result.skipped << ' '
       << watcher.products << ' ' << (best.empty() ? 0 : best.value()) << ' ' << loss.engine()
       << '\n';
  history.write_csv(bits);
  descent::save(bits, optimizer, result.x);
  return bits.str();
}

void interrupt(std::uint64_t seed, const std::filesystem::path& checkpoint,
               Interruption interruption) {
  if (interruption.way == Way::kill) {
#ifndef _WIN32
    if (const pid_t child = fork(); child != 0) {
      REQUIRE(waitpid(child, nullptr, 0) == child);
      return;
    }
    run(seed, checkpoint, interruption);
    _exit(0);
#endif
  }
  try {
    run(seed, checkpoint, interruption);
  } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): it is the interruption
  }
}

}  // namespace

TEST_CASE(
    "a run stopped at random points, in random ways, resumes to the bits of the unbroken one") {
  for (std::uint64_t seed = 0; seed < 90; ++seed) {
    INFO("seed " << seed);
    const support::Scratch folder;
    support::Random random(~seed);
    for (int stops = 1 + random.below(3); stops > 0; --stops) {
      const auto way = static_cast<Way>(random.below(6));
      interrupt(seed, folder / "run", {way, 1 + random.below(way == Way::epoch_callback ? 3 : 12)});
    }
    const std::string unbroken = run(seed, "");
    CHECK(run(seed, folder / "run") == unbroken);
    if (seed % 5 == 0) CHECK(run(seed, folder / "run") == unbroken);  // now that it has ended
  }
}

}  // namespace property_test
