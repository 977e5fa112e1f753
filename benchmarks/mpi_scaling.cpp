// Times training on rank 0 alone and on all ranks, in turns.

#include <fmt/format.h>

#include <algorithm>
#include <descent/mpi.hpp>

#include "support/subjects.hpp"

namespace {

using Vector = Eigen::VectorXd;
constexpr Eigen::Index samples = 2048;
constexpr Eigen::Index batch_size = 128;

/// Fits a sum of sines: one sine and one cosine for each parameter and sample.
double heavy_loss(const Vector& x, descent::Batch batch, Vector& g) {
  const auto size = static_cast<double>(batch.size());
  double sum = 0;
  for (const Eigen::Index sample : batch) {
    const double t = static_cast<double>(sample) / samples;
    const double error = (t * x.array()).sin().mean() - t;
    sum += error * error;
    g.array() += 2 * error * t / (size * static_cast<double>(x.size())) * (t * x.array()).cos();
  }
  return sum / size;
}

double free_loss(const Vector& /*x*/, descent::Batch /*batch*/, Vector& g) { return g[0] = 1; }

struct Timings {
  double alone;
  double together;
};

/// Median seconds an update.
Timings time_updates(descent::Loss<Vector> auto loss, Eigen::Index size, bool leads) {
  const Vector start = Vector::LinSpaced(size, 0, 1);
  const descent::TrainOptions<Vector> options{.epochs = 4, .batch_size = batch_size};
  std::vector<double> alone;
  std::vector<double> together;
  for (int round = 0; round < 9; ++round) {
    Vector expected;
    const double begin = MPI_Wtime();
    if (leads) expected = descent::train(descent::Adam<Vector>(), loss, start, samples, options).x;
    MPI_Barrier(MPI_COMM_WORLD);
    const double middle = MPI_Wtime();
    const Vector x =
        descent::mpi::train(MPI_COMM_WORLD, descent::Adam<Vector>(), loss, start, samples, options)
            .x;
    together.push_back(MPI_Wtime() - middle);
    alone.push_back(middle - begin);
    bench::require(!leads || x.isApprox(expected, 1e-9), "training on several ranks");
  }
  const auto median = [&](std::vector<double>& seconds) {
    std::ranges::sort(seconds);
    const auto updates = options.epochs * descent::updates_per_epoch(samples, batch_size);
    return seconds[seconds.size() / 2] / static_cast<double>(updates);
  };
  return {median(alone), median(together)};
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const descent::detail::Communicator world(MPI_COMM_WORLD);
  const bool leads = world.rank() == 0;
  if (leads) {
    bench::table(fmt::format("An update on 1 rank and on {}", world.size()),
                 {"Loss", "Parameters", "Alone", "Together"});
  }
  const auto report = [&](const char* name, auto loss, Eigen::Index size) {
    const auto [alone, together] = time_updates(loss, size, leads);
    if (leads)
      bench::row({name, std::to_string(size), bench::duration(alone), bench::duration(together)});
    return alone / together;
  };
  for (const Eigen::Index size : {101, 100'003, 1'000'003}) report("Free", free_loss, size);
  const double speed_up = report("Bound by compute", heavy_loss, 1009);
  if (leads) bench::at_least("Speed-up", speed_up, 1.7);
  MPI_Finalize();
}
