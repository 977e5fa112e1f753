// A robot's poses in the plane, with what it has measured between them. Pose i is the three
// parameters from 3 i: x, y and its heading.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <numbers>
#include <random>
#include <utility>
#include <vector>

namespace pose_graph {

using Pose = std::array<double, 3>;

/// Pose `to` as it was measured from pose `from`.
struct Edge {
  int from = 0;
  int to = 0;
  Pose measured{};
  std::array<double, 6> root{};  ///< the upper Cholesky factor of the information matrix, by rows

  /// Writes three residuals. `floor` of an active number is a constant.
  template <class T>
  bool operator()(const T* a, const T* b, T* r) const {
    using std::cos, std::floor, std::sin;
    constexpr double turn = 2 * std::numbers::pi;
    const T c = cos(a[2]);
    const T s = sin(a[2]);
    const T dx = b[0] - a[0];
    const T dy = b[1] - a[1];
    const T ahead = (c * dx) + (s * dy) - measured[0];
    const T left = (c * dy) - (s * dx) - measured[1];
    T angle = b[2] - a[2] - measured[2];
    angle -= turn * floor((angle / turn) + 0.5);
    r[0] = (root[0] * ahead) + (root[1] * left) + (root[2] * angle);
    r[1] = (root[3] * left) + (root[4] * angle);
    r[2] = root[5] * angle;
    return true;
  }
};

struct Graph {
  std::vector<Edge> edges;
  std::vector<double> start;
  std::vector<double> truth;  ///< of a simulated graph

  /// The residuals, for any kind of number.
  template <class X, class T = typename X::Scalar>
  Eigen::VectorX<T> operator()(const X& p) const {
    Eigen::VectorX<T> r(3 * std::ssize(edges));
    for (T* next = r.data(); const Edge& edge : edges) {
      edge(&p[3 * Eigen::Index{edge.from}], &p[3 * Eigen::Index{edge.to}], next);
      next += 3;
    }
    return r;
  }

  /// Starts at the origin, and follows the edges from each pose to the next.
  void start_from_odometry() {
    start = {0, 0, 0};
    for (const Edge& edge : edges) {
      if (edge.to != edge.from + 1 || std::ssize(start) != 3 * Eigen::Index{edge.to}) continue;
      const double* const at = &start[start.size() - 3];
      const auto [x, y, angle] = edge.measured;
      const Pose next{at[0] + (x * std::cos(at[2])) - (y * std::sin(at[2])),
                      at[1] + (x * std::sin(at[2])) + (y * std::cos(at[2])), at[2] + angle};
      start.insert(start.end(), next.begin(), next.end());
    }
  }
};

/// A drive of `count` poses, a unit apart, through a square town with a crossing every 5 units.
/// Each pose is measured from the one before, and from the last visit to its place.
inline Graph simulate(int count, int streets, std::uint64_t seed) {
  constexpr int block = 5;
  constexpr double position_error = 0.05;
  constexpr double heading_error = 0.02;
  std::mt19937_64 random(seed);
  // The standard's distributions differ from one library to the next.
  const auto uniform = [&] { return static_cast<double>(random() >> 11U) * 0x1p-53; };
  const auto error = [&](double deviation) {
    return deviation * std::numbers::sqrt3 * ((2 * uniform()) - 1);
  };
  Graph graph;
  const auto measure = [&](int from, int to) {
    Edge edge{from, to, {}, {1, 0, 0, 1, 0, 1}};
    const double* const poses = graph.truth.data();
    Pose exact{};
    edge(poses + (3 * Eigen::Index{from}), poses + (3 * Eigen::Index{to}), exact.data());
    edge.measured = {exact[0] + error(position_error), exact[1] + error(position_error),
                     exact[2] + error(heading_error)};
    edge.root = {1 / position_error, 0, 0, 1 / position_error, 0, 1 / heading_error};
    graph.edges.push_back(edge);
  };
  const auto ahead = [](std::pair<int, int> place, int quarters) {
    const int sign = quarters % 4 < 2 ? 1 : -1;
    (quarters % 2 == 0 ? place.first : place.second) += sign;
    return place;
  };
  const auto is_in_town = [&](std::pair<int, int> place) {
    return std::min(place.first, place.second) >= 0 &&
           std::max(place.first, place.second) < (block * (streets - 1)) + 1;
  };
  std::map<std::pair<int, int>, int> last_visit;
  std::pair place{0, 0};
  int quarters = 0;
  for (int i = 0; i < count; ++i, place = ahead(place, quarters)) {
    for (const int before = quarters; i > 0 && i % block == 0;) {
      quarters = (before + 3 + static_cast<int>(3 * uniform())) % 4;
      if (is_in_town(ahead(place, quarters))) break;
    }
    graph.truth.insert(graph.truth.end(),
                       {1.0 * place.first, 1.0 * place.second, quarters * std::numbers::pi / 2});
    if (i > 0) measure(i - 1, i);
    if (last_visit.contains(place)) measure(last_visit[place], i);
    last_visit[place] = i;
  }
  graph.start_from_odometry();
  return graph;
}

}  // namespace pose_graph
