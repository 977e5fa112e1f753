// The runs that wrote the fixtures of each format version, beside that of long_run.hpp. They use
// exact arithmetic alone, so every machine gives the same bits.
#pragma once

#include <descent/descent.hpp>
#include <filesystem>
#include <span>
#include <vector>

namespace fixtures {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline descent::Nesterov<Matrix> optimizer() {
  return descent::Nesterov<Matrix>(
      {.learning_rate = 0.25, .momentum = 0.5},
      {.l2 = 0.125, .groups = {{.block = {"last", 5, 1}, .frozen = true}}});
}

inline Matrix start() { return Matrix{{1, 2, 3}, {4, 5, 6}}; }

/// Written by `save` after two steps, at a rate that was set and scaled.
inline void step_twice(descent::Nesterov<Matrix>& nesterov, Matrix& x) {
  for (int step = 0; step < 2; ++step) nesterov.step(x, x);
  nesterov.set_learning_rate(0.125);
  nesterov.scale_learning_rate(0.5);
}

/// Keeps each kind of state that version 1 knew. It stops after update 4, in the second epoch.
struct Recorder {
  bool stops;
  int updates = 0;
  std::vector<float> corners{};
  Matrix late_sum{};  // empty when the fixture is written

  descent::Control operator()(const descent::Iterate<Matrix>& at) {
    corners.push_back(at.x(0, 0));
    if (++updates == 7) late_sum = at.x;
    return stops && updates == 4 ? descent::Control::stop : descent::Control::proceed;
  }
  void remember(const auto& keep) {
    keep(updates);
    keep(corners);
    keep(late_sum);
  }
};

inline descent::TrainResult<Matrix> train(const std::filesystem::path& checkpoint,
                                          Recorder& recorder, const descent::Layout& layout = {}) {
  const auto loss = [](const Matrix& x, std::span<const Eigen::Index> batch, Matrix& g) {
    g = x.array() - static_cast<float>(batch[0]);
    return g(0, 0);
  };
  return descent::train(
      optimizer(), loss, start(), 5,
      {.epochs = 3, .batch_size = 2, .seed = 9, .checkpoint = checkpoint, .layout = layout},
      recorder);
}

}  // namespace fixtures
