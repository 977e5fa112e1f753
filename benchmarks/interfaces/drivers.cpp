#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <numeric>
#include <random>
#include <sstream>
#include <vector>

#include "interfaces/sections.hpp"
#include "support/subjects.hpp"

namespace bench {
namespace {

using Floats = Vector<float>;
using Adam = descent::Adam<Floats>;

void compare(const std::string& what, double calls, const Work& driver, const Work& by_hand) {
  const auto seconds = race({driver, by_hand});
  row({what, duration(seconds[0] / calls), times(seconds[0] / seconds[1])});
}

void minimize_rows(Index size, int iterations) {
  const Floats start = some_gradient<float>(size);
  const auto f = [](const Floats& x, Floats& g) {
    g = x;
    return x[0];
  };
  const auto by_hand = [&] {
    Adam adam;
    Floats x = start;
    Floats g(size);
    for (int i = 0; i < iterations; ++i) {
      f(x, g);
      adam.step(x, g);
    }
  };
  const auto with = [&](const std::string& what, const descent::Bounds<Floats>& bounds,
                        auto... callbacks) {
    const auto run = [&](auto... fresh) {
      descent::minimize(Adam(), f, start, {.max_iterations = iterations, .bounds = bounds},
                        fresh...);
    };
    compare(
        fmt::format("minimize at {}{}", size, what), iterations, [&] { run(callbacks...); },
        by_hand);
  };
  with("", {});
  with(", with bounds", {-1, 1});
  if (size > 1000) return;
  std::ostringstream log;
  with(", with Trace", {}, descent::Trace<Floats>());
  with(", with Progress", {}, descent::Progress(log));
}

void train_row(Index batch_size) {
  constexpr Index features = 50;
  constexpr Index samples = 12'800;
  const Eigen::MatrixXf data = Eigen::MatrixXf::Random(features, samples);
  const auto loss = [&](const Floats& x, descent::Batch batch, Floats& g) {
    const auto size = static_cast<float>(batch.size());
    float sum = 0;
    for (const Index sample : batch) {
      const float error = data.col(sample).dot(x) - 1;
      sum += error * error;
      g += 2 * error / size * data.col(sample);
    }
    return sum / size;
  };
  const auto by_hand = [&] {
    Adam adam;
    Floats x = Floats::Zero(features);
    Floats g(features);
    std::vector<Index> order(samples);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::mt19937_64(order.size()));
    for (Index at = 0; at < samples; at += batch_size) {
      loss(x, {order.data() + at, static_cast<std::size_t>(batch_size)}, g.setZero());
      adam.step(x, g);
    }
  };
  compare(
      fmt::format("train at 50, batch {}", batch_size),
      static_cast<double>(samples) / static_cast<double>(batch_size),
      [&] {
        descent::train(Adam(), loss, Floats::Zero(features), samples, {.batch_size = batch_size});
      },
      by_hand);
}

/// A line of Linux's /proc/self/status, in bytes.
double status_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word && word != field;) continue;
  status >> kilobytes;
  return 1024 * kilobytes;
}

/// How far the process's memory rises during `work`.
double peak_bytes(const Work& work) {
  std::ofstream("/proc/self/clear_refs") << 5;  // resets the peak
  const double before = status_bytes("VmRSS:");
  work();
  return status_bytes("VmHWM:") - before;
}

}  // namespace

void drivers() {
  table("Drivers with Adam in float and a trivial objective",
        {"Call", "An update", "Against a loop over step"});
  minimize_rows(103, 1000);
  minimize_rows(20'011, 200);
  minimize_rows(1'000'003, 50);
  train_row(1);
  train_row(128);
}

void checkpoints() {
  constexpr Index size = 10'000'019;
  const Floats g = some_gradient<float>(size);
  Floats x = g;
  Adam adam;
  const std::filesystem::path path = "benchmark.ckpt";
  const std::filesystem::path raw = "benchmark.raw";
  const Work save = [&] { descent::save(path, adam, x); };
  const Work load = [&] { descent::load(path, adam, x); };

  const auto in_vectors = [](const Work& work) {
    return fmt::format("{:.2f}", std::max(0.0, peak_bytes(work)) / (size * sizeof(float)));
  };
  table("Peak extra memory at 10M, in copies of x (Adam's state is 2)",
        {"First step", "Later steps", "save", "load"});
  const Work step = [&] { adam.step(x, g); };
  row({in_vectors(step), in_vectors(step), in_vectors(save), in_vectors(load)});

  constexpr auto bytes = static_cast<std::size_t>(size) * sizeof(float);
  const Work write_raw = [&] {
    const int file = ::creat(raw.c_str(), 0644);
    for (int k = 0; k < 3; ++k) require(::write(file, x.data(), bytes) == Index{bytes}, "a write");
    ::fsync(file);
    ::close(file);
  };
  const Work read_raw = [&] {
    Floats all(3 * size);
    std::ifstream(raw, std::ios::binary).read(reinterpret_cast<char*>(all.data()), 3 * bytes);
  };
  write_raw();
  const auto seconds = race({save, write_raw, load, read_raw}, true);
  table("A checkpoint of 120 MB", {"save", "write and fsync alone", "load", "read alone"});
  row({duration(seconds[0]), duration(seconds[1]), duration(seconds[2]), duration(seconds[3])});
  std::filesystem::remove(path);
  std::filesystem::remove(raw);
}

}  // namespace bench
