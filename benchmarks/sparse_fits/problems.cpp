#include "problems.hpp"

#include <fmt/core.h>

#include <Eigen/Cholesky>
#include <algorithm>
#include <fstream>
#include <numeric>
#include <random>
#include <stdexcept>

namespace sparse_fits {

GlobalFit::GlobalFit(int parameters, std::uint64_t seed) : start{0, 0} {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<> spread(0.5, 2);
  std::normal_distribution<> noise(0, 0.02);
  const std::array shared{0.5, -0.05};
  while (std::ssize(start) < parameters) {
    const std::array own{2 * spread(random), spread(random)};
    for (int i = 0; i < points; ++i)
      values.push_back(residual(shared.data(), own.data(), time_of(i), noise(random)));
    start.insert(start.end(), {2, 1});
  }
}

Bundle::Bundle(int camera_count, int points, bool has_free_gauge, std::uint64_t seed)
    : cameras(camera_count), fixed_cameras(has_free_gauge ? 0 : 2) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<> unit(-1, 1);
  std::normal_distribution<> normal;
  for (int c = 0; c < cameras; ++c) {
    start.insert(start.end(),
                 {unit(random), 2 * unit(random), unit(random), unit(random), unit(random),
                  -8 + unit(random), 800 + (100 * unit(random)), -0.1, 0.02});
  }
  std::vector<int> all(static_cast<std::size_t>(cameras));
  std::iota(all.begin(), all.end(), 0);
  for (int point = 0; point < points; ++point) {
    start.insert(start.end(), {2 * unit(random), 2 * unit(random), 2 * unit(random)});
    std::array<int, 5> seen_by{};
    std::ranges::sample(all, seen_by.begin(), std::ssize(seen_by), random);
    for (const int camera : seen_by) {
      std::array<double, 2> image{};
      Observation{camera, point, normal(random), normal(random)}(
          start.data() + camera_at(camera), start.data() + point_at(point), image.data());
      observations.push_back({camera, point, image[0], image[1]});
    }
  }
  const std::array errors{0.02, 0.02, 0.02, 0.1, 0.1, 0.1, 20.0, 0.02, 0.005};
  for (auto j = static_cast<std::size_t>(camera_at(fixed_cameras)); j < start.size(); ++j) {
    const bool is_camera = std::cmp_less(j, point_at(0));
    start[j] += normal(random) * (is_camera ? errors.at(j % errors.size()) : 0.1);
  }
}

Graph read_g2o(const std::string& path) {
  std::ifstream file(path);
  Graph graph;
  for (std::string kind; file >> kind;) {
    pose_graph::Edge edge;
    file >> edge.from;
    if (kind == "EDGE_SE2") file >> edge.to;
    for (double& entry : edge.measured) file >> entry;
    if (kind == "VERTEX_SE2") {
      graph.start.insert(graph.start.end(), edge.measured.begin(), edge.measured.end());
      continue;
    }
    Eigen::Matrix3d m;
    file >> m(0, 0) >> m(0, 1) >> m(0, 2) >> m(1, 1) >> m(1, 2) >> m(2, 2);
    if (!file || kind != "EDGE_SE2")
      throw std::runtime_error(fmt::format("{} has a bad line: {}", path, kind));
    m = m.selfadjointView<Eigen::Upper>().llt().matrixU().toDenseMatrix();
    edge.root = {m(0, 0), m(0, 1), m(0, 2), m(1, 1), m(1, 2), m(2, 2)};
    graph.edges.push_back(edge);
  }
  if (graph.edges.empty()) throw std::runtime_error("there is no pose graph in " + path);
  if (graph.start.empty()) graph.start_from_odometry();
  return graph;
}

}  // namespace sparse_fits
