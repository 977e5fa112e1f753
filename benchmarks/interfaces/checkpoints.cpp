#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <descent/checkpoint.hpp>
#include <descent/optimizers.hpp>
#include <filesystem>
#include <fstream>

#include "interfaces/sections.hpp"
#include "support/memory.hpp"
#include "support/subjects.hpp"

namespace bench {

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
  std::filesystem::remove(path);
  std::filesystem::remove(raw);
}

}  // namespace bench
