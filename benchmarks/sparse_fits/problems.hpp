// The problems, with residuals that are written once for both sides.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "pose_graph.hpp"

namespace sparse_fits {

using pose_graph::Graph;

/// Data sets that each have their own decay, a exp(-k t), on a background b + c t that they share.
/// The parameters are b and c, and then a and k for each set.
struct GlobalFit {
  static constexpr int points = 20;

  GlobalFit(int parameters, std::uint64_t seed);

  static double time_of(int point) { return 0.25 * point; }

  template <class T>
  static T residual(const T* shared, const T* own, double t, double y) {
    using std::exp;
    return (own[0] * exp(-t * own[1])) + shared[0] + (t * shared[1]) - y;
  }

  std::vector<double> values;
  std::vector<double> start;
};

/// Cameras in the form of the "Bundle Adjustment in the Large" data: a rotation vector, a
/// translation, a focal length and two terms of distortion. The points follow the cameras. The
/// first two cameras are fixed, unless the gauge is free.
struct Bundle {
  static constexpr int camera_size = 9;

  struct Observation {
    int camera;
    int point;
    double x;
    double y;

    template <class T>
    bool operator()(const T* c, const T* p, T* r) const {
      using std::cos, std::sin, std::sqrt;
      const T angle = sqrt((c[0] * c[0]) + (c[1] * c[1]) + (c[2] * c[2]));
      const T inverse = 1.0 / angle;
      const std::array w{c[0] * inverse, c[1] * inverse, c[2] * inverse};
      const T cosine = cos(angle);
      const T sine = sin(angle);
      const T along = ((w[0] * p[0]) + (w[1] * p[1]) + (w[2] * p[2])) * (1.0 - cosine);
      const auto moved = [&](std::size_t i, std::size_t j, std::size_t k) -> T {
        return (p[i] * cosine) + (((w[j] * p[k]) - (w[k] * p[j])) * sine) + (w[i] * along) +
               c[3 + i];
      };
      const T depth = -1.0 / moved(2, 0, 1);
      const T u = moved(0, 1, 2) * depth;
      const T v = moved(1, 2, 0) * depth;
      const T square = (u * u) + (v * v);
      const T scale = c[6] * (1.0 + (square * (c[7] + (c[8] * square))));
      r[0] = (scale * u) - x;
      r[1] = (scale * v) - y;
      return true;
    }
  };

  /// Five cameras see each point.
  Bundle(int camera_count, int points, bool has_free_gauge, std::uint64_t seed);

  [[nodiscard]] static std::ptrdiff_t camera_at(std::ptrdiff_t camera) {
    return camera_size * camera;
  }
  [[nodiscard]] std::ptrdiff_t point_at(std::ptrdiff_t point) const {
    return camera_at(cameras) + (3 * point);
  }

  int cameras;
  int fixed_cameras;
  std::vector<Observation> observations;
  std::vector<double> start;
};

Graph read_g2o(const std::string& path);

using Problem = std::variant<Graph, GlobalFit, Bundle>;

struct Outcome {
  double value = 0;  ///< the sum of squares
  int iterations = 0;
  bool converged = false;
};

/// Stops at a sum of squares of `goal`, or with a goal of 0 at its own verdict. Either way it finds
/// the standard errors.
Outcome fit_descent(const Problem& problem, double goal);

struct CeresSetup {
  std::string solver;
  std::string library;     ///< for sparse matrices
  bool by_points = false;  ///< whether a global fit has a block for each point, or for each set
};

[[gnu::visibility("default")]] Outcome fit_ceres(const Problem& problem, const CeresSetup& setup,
                                                 double goal, double most_seconds);

}  // namespace sparse_fits
