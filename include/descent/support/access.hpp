#pragma once

namespace descent::detail {

/// How the library reaches the private parts of its own public classes.
struct Access {
  static auto& engine(auto& optimizer) { return optimizer.engine_; }
  static auto& pieces(const auto& sparse_gradient) { return sparse_gradient.pieces_; }
  static auto& shape(auto& sparse_gradient) { return sparse_gradient.shape_; }
};

}  // namespace descent::detail
