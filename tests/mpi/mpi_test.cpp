// Every rank runs every test. They use CHECK alone: a REQUIRE would leave the other ranks waiting.

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <descent/mpi.hpp>
#include <functional>
#include <numeric>
#include <sstream>

#include "lookahead.hpp"
#include "support/errors.hpp"
#include "support/numbers.hpp"
#include "support/scratch.hpp"
#include "training/fit.hpp"

namespace {

using descent::Batch;
using descent::Control;
using descent::Stop;
using Eigen::Index;
using fit::Vector;
using Adam = descent::Adam<Vector>;
using Options = descent::TrainOptions<Vector>;
using Loss = std::function<double(const Vector&, Batch, Vector&)>;
using Objective = std::function<double(const Vector&, Vector&)>;
using Watcher = std::function<Control(const descent::Iterate<Vector>&)>;

int all_reduces = 0;

descent::detail::Communicator world() { return descent::detail::Communicator(MPI_COMM_WORLD); }
bool is_last_rank() { return world().rank() == world().size() - 1; }

bool same_on_all_ranks(const Vector& x) {
  Vector leaders = x;
  MPI_Bcast(leaders.data(), static_cast<int>(x.size()), MPI_DOUBLE, 0, MPI_COMM_WORLD);
  return leaders == x;
}

Adam adam() { return Adam({.learning_rate = 0.05}, {.clip_norm = 1}); }
Control go_on(const descent::Iterate<Vector>& /*at*/) { return Control::proceed; }

Watcher stop_at(std::int64_t iteration, bool here = true) {
  return [=](const auto& at) {
    return here && at.iteration == iteration ? Control::stop : Control::proceed;
  };
}

auto together(const Options& options, const Loss& loss = fit::loss, const Watcher& watcher = go_on,
              Adam optimizer = adam(), const Vector& start = fit::start()) {
  return descent::mpi::train(MPI_COMM_WORLD, optimizer, loss, start, fit::sample_count, options,
                             watcher);
}

auto alone(const Options& options, const Watcher& watcher = go_on) {
  return descent::train(adam(), fit::loss, fit::start(), fit::sample_count, options, watcher);
}

template <class Result>
void check_equal(const Result& shared, const Result& single) {
  CHECK(same_on_all_ranks(shared.x));
  CHECK((shared.x - single.x).norm() < 1e-11);
  CHECK_THAT(shared.value, WithinAbs(single.value, 1e-11));
  CHECK(shared.iterations == single.iterations);
  CHECK(shared.evaluations == single.evaluations);
  CHECK(shared.stop == single.stop);
}

/// The samples from `begin` to `end`, as their part of the mean loss over all.
Objective part_of_fit(Index begin, Index end) {
  std::vector<Index> samples(static_cast<std::size_t>(end - begin));
  std::iota(samples.begin(), samples.end(), begin);
  return [samples](const Vector& x, Vector& g) {
    const double share = static_cast<double>(samples.size()) / fit::sample_count;
    const double value = samples.empty() ? 0 : fit::loss(x, samples, g);
    g *= share;
    return share * value;
  };
}

/// Unequal shards. With three ranks the middle one is empty.
Index shard_start(int rank) {
  if (rank == world().size()) return fit::sample_count;
  return rank == 0 ? 0 : 30;
}
Objective own_part() {
  return part_of_fit(shard_start(world().rank()), shard_start(world().rank() + 1));
}

/// `f`, but on the last rank its nth call does `mishap` first.
template <class F>
F with_mishap(const F& f, int nth, const std::function<double()>& mishap) {
  return [=, calls = 0, here = is_last_rank()](auto&&... arguments) mutable {
    return (here && ++calls == nth ? mishap() : 0) + f(arguments...);
  };
}

double explode() { throw std::runtime_error("the disk is on fire"); }

std::string failure_of(const std::function<void()>& work) {
  return support::error_from<std::runtime_error>(work);
}

}  // namespace

// NOLINTNEXTLINE(readability-*): MPI's profiling interface lets a program count its calls.
int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  ++all_reduces;
  return PMPI_Allreduce(from, to, count, type, op, comm);
}

TEST_CASE("training on several ranks equals training on one, with empty shares too") {
  const Options options{.epochs = 3,
                        .batch_size = GENERATE(Index{1}, Index{17}, descent::full_batch),
                        .seed = 5,
                        .accumulate = GENERATE(1, 2)};
  check_equal(together(options), alone(options));

  const Index first = shard_start(world().rank());
  const Index count = shard_start(world().rank() + 1) - first;
  const Loss own_loss = [&](const Vector& x, Batch batch, Vector& g) {
    std::vector<Index> samples(batch.begin(), batch.end());
    for (Index& sample : samples) sample = sample < count ? sample + first : -1;
    return fit::loss(x, samples, g);
  };
  check_equal(
      descent::mpi::train_sharded(MPI_COMM_WORLD, adam(), own_loss, fit::start(), count, options),
      alone(options));
}

TEST_CASE("a batch costs one all-reduce") {
  const auto count_for = [](std::int64_t epochs) {
    all_reduces = 0;
    together({.epochs = epochs, .batch_size = 11});
    return all_reduces;
  };
  CHECK(count_for(3) - count_for(1) == 2 * 10);
}

TEST_CASE("ranks whose starts or arithmetic differ all follow rank 0") {
  const int rank = world().rank();
  const Adam skewed({.learning_rate = 0.05 * (1 + (rank * 1e-12))}, {.clip_norm = 1});
  const Watcher compare = [](const auto& at) {
    CHECK(same_on_all_ranks(at.x));
    return Control::proceed;
  };
  const Options options{.epochs = 2};
  CHECK(together(options, fit::loss, compare, skewed, Vector::Constant(3, rank)).x ==
        together(options).x);
}

TEST_CASE("minimize runs on a sum over the ranks") {
  const auto summed = descent::mpi::sum(MPI_COMM_WORLD, own_part());
  const Objective whole = part_of_fit(0, fit::sample_count);
  check_equal(descent::minimize(adam(), summed, fit::start(), {.max_iterations = 40}),
              descent::minimize(adam(), whole, fit::start(), {.max_iterations = 40}));

  const descent::MinimizeOptions<Vector> box{.bounds = {-1, 5}};
  const auto shared = descent::minimize(descent::LBFGS<Vector>(), summed, fit::start(), box);
  CHECK(shared.converged());
  CHECK(shared.x[1] == -1);
  CHECK(same_on_all_ranks(shared.x));
  CHECK(
      (shared.x - descent::minimize(descent::LBFGS<Vector>(), whole, fit::start(), box).x).norm() <
      1e-7);

  Vector g = Vector::Zero(3);
  Vector whole_g = g;
  CHECK(summed(fit::start(), g) == Approx(whole(fit::start(), whole_g)).epsilon(1e-14));
  CHECK(g.isApprox(whole_g));
}

TEST_CASE("l1 on a sum counts once, under LBFGS and at an automatic rate") {
  const auto summed = descent::mpi::sum(MPI_COMM_WORLD, own_part());
  const Objective whole = part_of_fit(0, fit::sample_count);
  const descent::LBFGSOptions lasso{.l1 = 0.1};
  const Vector expected = descent::minimize(descent::LBFGS<Vector>(lasso), whole, fit::start()).x;
  descent::Nesterov<Vector> nesterov({.learning_rate = descent::automatic}, {.l1 = lasso.l1});
  for (const auto& result : {descent::minimize(descent::LBFGS<Vector>(lasso), summed, fit::start()),
                             descent::minimize(nesterov, summed, fit::start())}) {
    CHECK(result.converged());
    CHECK(same_on_all_ranks(result.x));
    CHECK((result.x - expected).norm() < 1e-5);
  }
}

TEST_CASE("a stop on one rank is a stop on all, at the same point") {
  const std::int64_t iteration = GENERATE(0, 3, 5, 7);  // two epochs of four updates
  const Options options{.epochs = 2};
  check_equal(together(options, fit::loss, stop_at(iteration, is_last_rank())),
              alone(options, stop_at(iteration)));

  Adam optimizer = adam();
  const auto summed = descent::mpi::sum(MPI_COMM_WORLD, own_part());
  const auto result =
      is_last_rank() ? descent::minimize(optimizer, summed, fit::start(), {}, stop_at(iteration))
                     : descent::minimize(optimizer, summed, fit::start());
  CHECK(result.stop == Stop::callback);
  CHECK(optimizer.steps() == iteration);
}

TEST_CASE("one rank's time limit ends all, and only rank 0 shows progress") {
  std::ostringstream log;
  const auto result = descent::mpi::train(
      MPI_COMM_WORLD, adam(), fit::loss, fit::start(), fit::sample_count, {.epochs = 100},
      descent::TimeLimit(std::chrono::hours(is_last_rank() ? 0 : 1)), descent::Progress(log));
  CHECK(result.stop == Stop::time_limit);
  CHECK(result.iterations == 1);
  CHECK(log.str().empty() == (world().rank() != 0));
}

TEST_CASE("a NaN on one rank ends all") {
  const auto trained = together({}, with_mishap(Loss(fit::loss), 3, support::nan));
  CHECK(trained.stop == Stop::non_finite);
  CHECK(trained.iterations == 2);
  const auto summed = descent::mpi::sum(MPI_COMM_WORLD, with_mishap(own_part(), 3, support::nan));
  CHECK(descent::minimize(adam(), summed, fit::start()).stop == Stop::non_finite);
}

TEST_CASE("an exception on one rank is thrown on all, wherever it comes from") {
  const auto on_fire = ContainsSubstring("the disk is on fire");
  const int nth = GENERATE(1, 4);
  const Watcher watcher = [&](const auto& at) {
    if (is_last_rank() && at.iteration + 1 == nth) explode();
    return Control::proceed;
  };
  const Adam bad_schedule({.learning_rate = [&](std::int64_t step) {
    return is_last_rank() && step + 1 == nth ? explode() : 0.1;
  }});
  CHECK_THAT(failure_of([&] { together({}, with_mishap(Loss(fit::loss), nth, explode)); }),
             on_fire);
  CHECK_THAT(failure_of([&] { together({}, fit::loss, watcher); }), on_fire);
  CHECK_THAT(failure_of([&] { together({}, fit::loss, go_on, bad_schedule); }), on_fire);

  const auto minimize = [&](auto optimizer, const Objective& f, const auto&... callbacks) {
    return failure_of([&] {
      descent::minimize(optimizer, descent::mpi::sum(MPI_COMM_WORLD, f), fit::start(), {},
                        callbacks...);
    });
  };
  CHECK_THAT(minimize(descent::LBFGS<Vector>(), with_mishap(own_part(), nth, explode)), on_fire);
  CHECK_THAT(minimize(adam(), with_mishap(own_part(), nth, explode), Watcher(go_on)), on_fire);
  CHECK_THAT(minimize(adam(), own_part(), watcher), on_fire);
  CHECK_THAT(minimize(bad_schedule, own_part()), on_fire);
  CHECK_THAT(failure_of([] { together({.checkpoint = "no such folder/run"}); }),
             ContainsSubstring("cannot be written"));
}

TEST_CASE("ranks that disagree get an error that names the difference") {
  const int odd = is_last_rank() ? 1 : 0;
  CHECK_REJECTED("batch_size is 0", together({.batch_size = 1 - odd}));
  if (world().size() == 1) return;
  CHECK_REJECTED("\"batch_size = 8\" there, but \"batch_size = 9\" here",
                 together({.batch_size = 8 + odd}));
  CHECK_REJECTED("epochs", together({.epochs = 1 + odd}));
  CHECK_REJECTED("checkpoint", together({.checkpoint = odd != 0 ? "run" : ""}));
  CHECK_REJECTED("size 4", together({}, fit::loss, go_on, adam(), Vector::Zero(3 + odd)));
  CHECK_REJECTED("learning_rate", together({}, fit::loss, go_on, Adam({.learning_rate = 1 + odd})));
  const auto summed = descent::mpi::sum(MPI_COMM_WORLD, own_part());
  CHECK_REJECTED("bounds",
                 descent::minimize(adam(), summed, fit::start(), {.bounds = {0, 1 + odd}}));
  CHECK_REJECTED(
      "l1 = ", descent::minimize(descent::LBFGS<Vector>({.l1 = 0.1 * odd}), summed, fit::start()));
  Vector g = Vector::Zero(3);
  CHECK_REJECTED("fingerprint of x", summed(Vector(Vector::Constant(3, odd)), g));
}

TEST_CASE("only rank 0 writes and reads the checkpoint") {
  const support::Scratch own_folder;
  const Options options{.epochs = 3, .checkpoint = own_folder / "run"};
  together(options, fit::loss, stop_at(5, is_last_rank()));
  CHECK(own_folder.file_count() == (world().rank() == 0 ? 1 : 0));
  CHECK(together(options, fit::loss, stop_at(0)).x == together({.epochs = 3}).x);
}

TEST_CASE("a rank may stop while the others check the data, and a changed sample is noticed") {
  const support::Scratch own_folder;
  const Options options{.epochs = 2, .checkpoint = own_folder / "run", .checkpoint_every = 1};
  together(options, fit::loss, stop_at(1, is_last_rank()));
  CHECK(together(options).x == together({.epochs = 2}).x);
  for (const Eigen::Index changed : {0, 50, 102}) {
    const Loss other = [changed](const Vector& x, Batch batch, Vector& g) {
      return fit::loss(x, batch, g) +
             static_cast<double>(std::count(batch.begin(), batch.end(), changed));
    };
    CHECK_THAT(failure_of([&] { together(options, other); }), ContainsSubstring("other data"));
  }
}

TEST_CASE("a save that fails before an epoch callback's own all-reduce is an error on all ranks") {
  const support::Scratch own_folder;
  const auto spoil_folder = [&](const descent::Iterate<Vector>& at) {
    if (at.iteration == 2) std::filesystem::create_directory(own_folder / "run.partial");
  };
  const auto validate = [](const descent::Epoch<Vector>& epoch) {
    double sum = epoch.value;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  };
  // An epoch has four updates, so the checkpoint after the third is written during the last.
  const Options options{.epochs = 2, .checkpoint = own_folder / "run", .checkpoint_every = 3};
  CHECK_THAT(failure_of([&] {
               descent::mpi::train(MPI_COMM_WORLD, adam(), fit::loss, fit::start(),
                                   fit::sample_count, options, spoil_folder, validate);
             }),
             ContainsSubstring("cannot be written"));
}

TEST_CASE("an exception on another rank in an epoch's first batch does not lose the epoch") {
  const support::Scratch own_folder;
  const Options options{.epochs = 3, .checkpoint = own_folder / "run"};
  // The first epoch has four batches, and the check of the data evaluates them again.
  CHECK_THAT(failure_of([&] { together(options, with_mishap(Loss(fit::loss), 9, explode)); }),
             ContainsSubstring("on fire"));
  const Loss other = [](const Vector& x, Batch batch, Vector& g) {
    return 1 + fit::loss(x, batch, g);
  };
  CHECK_THAT(failure_of([&] { together(options, other); }), ContainsSubstring("other data"));
  const auto resumed = together(options);
  CHECK(resumed.resumed_iterations == 4);
  CHECK(resumed.x == together({.epochs = 3}).x);
}

TEST_CASE("seeds, sampling weights, the average and validation are those of one process") {
  const Loss seeded = [](const Vector& x, const Batch& batch, Vector& g) {
    return fit::loss(x + Vector::Constant(3, static_cast<double>(batch.seed % 5) / 50), batch, g);
  };
  const Options options{.epochs = 3,
                        .average = 0.9,
                        .sampling_weights = Vector::LinSpaced(fit::sample_count, 0, 1).eval(),
                        .validation = fit::validation};
  check_equal(together(options, seeded),
              descent::train(adam(), seeded, fit::start(), fit::sample_count, options));
}

TEST_CASE("an optimizer from outside the library runs on several ranks") {
  const Lookahead lookahead(adam(), 3);
  const Options options{.epochs = 2, .batch_size = 10};
  descent::KeepBest<Vector> shared_best;
  descent::KeepBest<Vector> best;
  check_equal(descent::mpi::train(MPI_COMM_WORLD, Lookahead(lookahead), fit::loss, fit::start(),
                                  fit::sample_count, options, shared_best),
              descent::train(Lookahead(lookahead), fit::loss, fit::start(), fit::sample_count,
                             options, best));
  CHECK_THAT(shared_best.value(), WithinAbs(best.value(), 1e-11));
  if (world().size() == 1) return;
  CHECK_REJECTED("period",
                 descent::minimize(Lookahead(adam(), 3 + world().rank()),
                                   descent::mpi::sum(MPI_COMM_WORLD, own_part()), fit::start()));
}

TEST_CASE("a partition runs on several ranks, which must agree on its parts") {
  const auto parts = [](Index first) {
    return descent::Partition(adam(),
                              {{Adam({.learning_rate = 0.2}, {.l1 = 0.01}), {{"w", first, 2}}}});
  };
  const auto train = [&](Index first) {
    return descent::mpi::train(MPI_COMM_WORLD, parts(first), Loss(fit::loss), fit::start(),
                               fit::sample_count, {.epochs = 3});
  };
  check_equal(train(0), descent::train(parts(0), Loss(fit::loss), fit::start(), fit::sample_count,
                                       {.epochs = 3}));
  if (world().size() > 1) CHECK_REJECTED("entries below", train(is_last_rank() ? 1 : 0));
}

TEST_CASE("a checkpoint refuses a loss whose state would differ from rank to rank") {
  struct Counting {
    int calls = 0;
    double operator()(const Vector& x, Batch batch, Vector& g) {
      return ++calls, fit::loss(x, batch, g);
    }
    void remember(const descent::StateVisitor& keep) { keep(calls); }
  };
  if (world().size() == 1) return;
  CHECK_REJECTED("batch.seed", descent::mpi::train(MPI_COMM_WORLD, adam(), Counting(), fit::start(),
                                                   fit::sample_count, {.checkpoint = "unwritten"}));
}

TEST_CASE(
    "multi_start takes the starts of a sum in turn, and a wrapped sum refuses what could hang") {
  const auto summed = descent::mpi::sum(MPI_COMM_WORLD, own_part());
  const std::vector<Vector> starts(4, fit::start());
  const descent::MultiStartOptions<Vector> threaded{.each = {.max_iterations = 9}, .threads = 2};
  const Vector expected = descent::minimize(adam(), summed, fit::start(), threaded.each).x;
  for (const auto& result : descent::multi_start(adam(), summed, starts, threaded))
    CHECK(result.x == expected);

  const Objective wrapped = [&](const Vector& x, Vector& g) { return summed(x, g); };
  CHECK(
      descent::minimize(adam(), wrapped, fit::start(), threaded.each, descent::Trace<Vector>()).x ==
      expected);
  CHECK_REJECTED("cannot use threads", descent::multi_start(adam(), wrapped, starts, threaded));
  CHECK_REJECTED("could not reach",
                 is_last_rank() ? descent::minimize(adam(), wrapped, fit::start(), {}, stop_at(3))
                                : descent::minimize(adam(), wrapped, fit::start()));
}

TEST_CASE("arrays longer than one message go in pieces") {
  const descent::detail::Communicator comm(MPI_COMM_WORLD, 7);
  const Vector ramp = Vector::LinSpaced(30, 0, 29);
  Vector numbers = ramp;
  comm.all_reduce(numbers.data(), numbers.size(), MPI_SUM);
  CHECK(numbers == comm.size() * ramp);
  numbers = (comm.rank() + 1) * ramp;
  comm.broadcast(numbers.data(), numbers.size());
  CHECK(numbers == ramp);
}

// Needs 9 GB a rank, so it runs only when named.
TEST_CASE("more than 2^31 numbers are summed", "[.][huge]") {
  Eigen::VectorXf numbers = Eigen::VectorXf::Ones((Index{1} << 31U) + 5);
  world().all_reduce(numbers.data(), numbers.size(), MPI_SUM);
  CHECK((numbers.array() == static_cast<float>(world().size())).all());
}

namespace {

Options job_options() {
  const char* path = std::getenv("DESCENT_TEST_CHECKPOINT");  // NOLINT(concurrency-mt-unsafe)
  return {.epochs = 4,
          .batch_size = 10,
          .checkpoint = path != nullptr ? path : "",
          .checkpoint_every = 3};
}

}  // namespace

TEST_CASE("a job is killed in its second epoch", "[.][killed]") {
  if (world().rank() == 0) std::filesystem::remove(job_options().checkpoint);
  together(job_options(), fit::loss, [](const auto& at) {
    if (is_last_rank() && at.iteration == 16) kill(getpid(), SIGKILL);
    return Control::proceed;
  });
  FAIL("the job outlived its kill");
}

TEST_CASE("the killed job resumes on another number of ranks", "[.][resumed]") {
  std::int64_t first = -1;
  const auto resumed = together(job_options(), fit::loss, [&](const auto& at) {
    if (first < 0) first = at.iteration;
    return Control::proceed;
  });
  CHECK(first == 15);
  check_equal(resumed, alone({.epochs = 4, .batch_size = 10}));
}
