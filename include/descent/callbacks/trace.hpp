#pragma once

#include <cstdint>
#include <filesystem>
#include <ostream>
#include <string>
#include <vector>

#include "descent/core/callback.hpp"
#include "descent/io/text_file.hpp"
#include "descent/support/setting.hpp"

namespace descent {

/// Records the path of a run, from its start. Each point holds a copy of x, settled.
template <Parameter V>
class Trace {
 public:
  struct Point {
    std::int64_t iteration;
    V x;
    Wide<ScalarOf<V>> value;
    Wide<ScalarOf<V>> gradient_norm;
    double learning_rate;
  };

  Trace() = default;
  /// Records only the iterations that are a multiple of `every`.
  explicit Trace(std::int64_t every) : every_(detail::at_least("Trace", "every", every, 1)) {}

  void operator()(const Iterate<V>& at) {
    if (every_ > 1 && at.iteration % every_ != 0) return;
    points_.push_back({at.iteration, at.settled_x(), at.value, at.gradient_norm, at.learning_rate});
  }

  [[nodiscard]] const std::vector<Point>& points() const { return points_; }
  void clear() { points_.clear(); }

  /// Columns: iteration, value, gradient_norm, learning_rate, then x0, x1, ... in storage order.
  /// Numbers read back exactly, whatever the locale.
  void write_csv(std::ostream& out) const {
    const Index size = points_.empty() ? 0 : detail::size_of(points_.front().x);
    for (const Point& point : points_) {
      detail::require_shape<V>(point.x, "a traced x", detail::shape_as<V>(points_.front().x),
                               "the first in the same table");
    }
    std::string line = "iteration,value,gradient_norm,learning_rate";
    for (Index i = 0; i < size; ++i) detail::append(line += ",x", i);
    out << line << '\n';
    for (const Point& point : points_) {
      line.clear();
      detail::append(line, point.iteration);
      detail::append(line += ',', point.value);
      detail::append(line += ',', point.gradient_norm);
      detail::append(line += ',', point.learning_rate);
      for (Index i = 0; i < size; ++i) detail::append(line += ',', detail::data_of(point.x)[i]);
      out << line << '\n';
    }
  }

  /// Throws std::system_error if the file cannot be written.
  void write_csv(const std::filesystem::path& path) const {
    detail::write_text_file(path, [this](std::ostream& file) { write_csv(file); });
  }

 private:
  std::vector<Point> points_;
  std::int64_t every_ = 1;
};

}  // namespace descent
