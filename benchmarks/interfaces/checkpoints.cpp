#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <descent/checkpoint.hpp>
#include <descent/optimizers.hpp>
#include <descent/train.hpp>
#include <filesystem>
#include <fstream>
#include <optional>
#include <vector>

#include "interfaces/sections.hpp"
#include "support/memory.hpp"
#include "support/subjects.hpp"

namespace bench {
namespace {

constexpr Index sample_count = 32'000;
constexpr Index batch_size = 32;

/// Its state repeats with each epoch, unless it counts them.
struct Batches {
  bool counts_epochs;
  Index next = 0;
  Index epochs = 0;

  std::optional<std::vector<Index>> operator()() {
    if (next == sample_count) return next = 0, epochs += counts_epochs ? 1 : 0, std::nullopt;
    std::vector<Index> samples(batch_size);
    for (Index& sample : samples) sample = next++;
    return samples;
  }
  void remember(const descent::StateVisitor& keep) {
    keep(next);
    keep(epochs);
  }
};

/// Ten epochs of least squares on 500 features.
void data_check_row(const std::string& name, std::optional<Batches> source) {
  using Floats = Vector<float>;
  constexpr int epochs = 10;
  const Eigen::MatrixXf inputs = Eigen::MatrixXf::Random(500, sample_count);
  const auto loss = [&](const Floats& x, descent::Batch::Samples batch, Floats& g) {
    float sum = 0;
    for (const Index i : batch) {
      const float error = inputs.col(i).dot(x) - inputs(0, i);
      sum += error * error / 2;
      g += error / batch_size * inputs.col(i);
    }
    return sum / batch_size;
  };
  const auto train = [&](const char* path, bool checks, bool afresh) -> Work {
    return [&, path, checks, afresh] {
      if (afresh) std::filesystem::remove(path);
      const descent::TrainOptions<Floats> options{.epochs = epochs,
                                                  .batch_size = batch_size,
                                                  .checkpoint = path,
                                                  .check_all_samples = checks};
      const Floats start = Floats::Zero(inputs.rows());
      source ? descent::train_on(descent::Adam<Floats>(), loss, start, Batches(*source), options)
             : descent::train(descent::Adam<Floats>(), loss, start, sample_count, options);
    };
  };
  train("finished.ckpt", true, true)();
  const auto seconds =
      race({train("benchmark.ckpt", false, true), train("benchmark.ckpt", true, true),
            train("finished.ckpt", true, false)});
  const auto in_epochs = [&](double time) {
    return fmt::format("{:.1f}", epochs * time / seconds[0]);
  };
  row({name, in_epochs(seconds[1] - seconds[0]), in_epochs(seconds[2])});
  std::filesystem::remove("finished.ckpt");
}

}  // namespace

void checkpoints() {
  using Floats = Vector<float>;
  constexpr Index size = 10'000'019;
  const Floats g = some_gradient<float>(size);
  Floats x = g;
  descent::Adam<Floats> adam;
  const std::filesystem::path path = "benchmark.ckpt";
  const std::filesystem::path raw = "benchmark.raw";
  const Work save = [&] { descent::save(path, adam, x); };
  const Work load = [&] { descent::load(path, adam, x); };

  const auto in_vectors = [](const Work& work) {
    return fmt::format("{:.2f}", peak_bytes(work) / (size * sizeof(float)));
  };
  table("Peak extra memory at 10M, in copies of x (Adam's state is 2)",
        {"First step", "Later steps", "save", "load", "load of the weights alone"});
  const Work step = [&] { adam.step(x, g); };
  row({in_vectors(step), in_vectors(step), in_vectors(save), in_vectors(load), in_vectors([&] {
         Floats weights;
         descent::load(path, weights);
       })});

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
  std::filesystem::remove(raw);

  table("The check of all samples in a run of 10 epochs, in epochs",
        {"Batches", "Added to the run", "On resuming"});
  data_check_row("train", std::nullopt);
  data_check_row("A source whose state repeats", Batches{false});
  data_check_row("A source whose state does not repeat", Batches{true});
  std::filesystem::remove(path);
}

}  // namespace bench
