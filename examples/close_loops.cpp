// Closes the loops of a robot's map: a sparse fit of 3,600 parameters.
#include <fmt/core.h>

#include <descent/sparse.hpp>

#include "pose_graph.hpp"
#include "support/figure.hpp"

using Eigen::VectorXd;

namespace {

VectorXd as_vector(const std::vector<double>& v) { return VectorXd::Map(v.data(), std::ssize(v)); }

auto positions(const VectorXd& poses) {
  return Eigen::Map<const Eigen::Matrix3Xd>(poses.data(), 3, poses.size() / 3).topRows<2>();
}

support::Points path(const VectorXd& poses) {
  support::Points points;
  for (Eigen::Index i = 0; i < poses.size(); i += 3) points.push_back({poses[i], poses[i + 1]});
  return points;
}

support::Panel map(const std::string& title, const VectorXd& poses, const VectorXd& truth) {
  const double error =
      std::sqrt((positions(poses) - positions(truth)).colwise().squaredNorm().mean());
  const std::string summary = fmt::format("{}: {:.2f} from the truth (RMS)", title, error);
  fmt::print("{}\n", summary);
  support::Panel panel{
      .title = summary, .x = {"x", support::Range{-25, 62}}, .y = {"y", support::Range{-4, 49}}};
  return panel.add("true drive", path(truth), support::Style::backdrop)
      .add("estimate", path(poses));
}

}  // namespace

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "A robot drives through a town, and its odometry drifts. It also recognizes "
                    "the places that it has seen before. A sparse fit of all its poses to both "
                    "kinds of measurement restores the map.");
  const pose_graph::Graph graph = pose_graph::simulate(1200, 8, 5);
  const VectorXd start = as_vector(graph.start);
  const VectorXd truth = as_vector(graph.truth);

  // The graph is the functor of the residuals. Nothing says where the map lies, so pose 0 does.
  const auto fit = descent::least_squares(descent::sparse_autodiff(graph), start,
                                          {.absolute_sigma = true, .fixed = {0, 1, 2}});
  fmt::print(
      "{} poses and {} measurements: {} after {} iterations, with a chi-square of {:.0f} for "
      "{} degrees of freedom.\n",
      start.size() / 3, graph.edges.size(), to_string(fit.stop), fit.iterations, fit.value,
      fit.degrees_of_freedom);
  const Eigen::Index last = start.size() - 3;
  fmt::print("The last pose is at ({:.2f} ± {:.2f}, {:.2f} ± {:.2f}), and truly at ({}, {}).\n",
             fit.x[last], fit.standard_errors[last], fit.x[last + 1], fit.standard_errors[last + 1],
             truth[last], truth[last + 1]);

  support::draw("pose_graph", {.title = "A pose graph of 1,200 poses",
                               .columns = 2,
                               .panels = {map("Odometry alone", start, truth),
                                          map("With the loops closed", fit.x, truth)}});
}
