// Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf (arXiv:1708.07747).
// Copyright 2017 Zalando SE, MIT licence.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <string>
#include <vector>

namespace fashion_mnist {

inline constexpr Eigen::Index pixel_count = Eigen::Index{28} * 28;
inline constexpr Eigen::Index class_count = 10;

// One image a column. As bytes they take a quarter of the memory traffic that floats would.
using Pixels = Eigen::Matrix<std::uint8_t, Eigen::Dynamic, Eigen::Dynamic>;

struct Images {
  Pixels pixels;
  std::vector<std::uint8_t> labels;

  [[nodiscard]] Eigen::Index size() const { return pixels.cols(); }
  [[nodiscard]] Eigen::Index label(Eigen::Index i) const {
    return labels[static_cast<std::size_t>(i)];
  }
};

// Reads the part "train" or "t10k" from the data set's gzipped IDX files.
// Throws std::runtime_error if one is missing or damaged.
Images load(const std::string& folder, const std::string& part);

}  // namespace fashion_mnist
