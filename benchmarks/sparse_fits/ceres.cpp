#include <ceres/ceres.h>

#include "problems.hpp"

namespace sparse_fits {
namespace {

template <int Rows, int... Sizes, class Functor>
void add_block(ceres::Problem& problem, const Functor& functor, auto*... blocks) {
  problem.AddResidualBlock(
      new ceres::AutoDiffCostFunction<Functor, Rows, Sizes...>(new Functor(functor)), nullptr,
      blocks...);
}

/// So many points of a data set.
template <int Count>
struct Points {
  int first;
  const double* values;

  template <class T>
  bool operator()(const T* shared, const T* own, T* r) const {
    for (int i = 0; i < Count; ++i)
      r[i] = GlobalFit::residual(shared, own, GlobalFit::time_of(first + i), values[i]);
    return true;
  }
};

void declare(const Graph& graph, double* x, ceres::Problem& problem, bool /*by_points*/) {
  for (const pose_graph::Edge& edge : graph.edges)
    add_block<3, 3, 3>(problem, edge, x + (3L * edge.from), x + (3L * edge.to));
  problem.SetParameterBlockConstant(x);
}

void declare(const GlobalFit& fit, double* x, ceres::Problem& problem, bool by_points) {
  constexpr int points = GlobalFit::points;
  const double* values = fit.values.data();
  for (std::size_t own = 2; own < fit.start.size(); own += 2, values += points) {
    if (!by_points) add_block<points, 2, 2>(problem, Points<points>{0, values}, x, x + own);
    for (int i = 0; by_points && i < points; ++i)
      add_block<1, 2, 2>(problem, Points<1>{i, values + i}, x, x + own);
  }
}

void declare(const Bundle& bundle, double* x, ceres::Problem& problem, bool /*by_points*/) {
  for (const Bundle::Observation& seen : bundle.observations) {
    add_block<2, Bundle::camera_size, 3>(problem, seen, x + Bundle::camera_at(seen.camera),
                                         x + bundle.point_at(seen.point));
  }
  for (int c = 0; c < bundle.fixed_cameras; ++c)
    problem.SetParameterBlockConstant(x + Bundle::camera_at(c));
}

struct StopAt final : ceres::IterationCallback {
  explicit StopAt(double value) : goal(value) {}

  ceres::CallbackReturnType operator()(const ceres::IterationSummary& at) override {
    return 2 * at.cost <= goal ? ceres::SOLVER_TERMINATE_SUCCESSFULLY : ceres::SOLVER_CONTINUE;
  }

  double goal;
};

}  // namespace

Outcome fit_ceres(const Problem& problem, const CeresSetup& setup, double goal,
                  double most_seconds) {
  std::vector<double> x = std::visit([](const auto& own) { return own.start; }, problem);
  ceres::Problem declared;
  std::visit([&](const auto& own) { declare(own, x.data(), declared, setup.by_points); }, problem);

  StopAt stop(goal);
  ceres::Solver::Options options;
  ceres::StringToLinearSolverType(setup.solver, &options.linear_solver_type);
  ceres::StringToSparseLinearAlgebraLibraryType(setup.library,
                                                &options.sparse_linear_algebra_library_type);
  options.callbacks = {&stop};
  options.function_tolerance = options.gradient_tolerance = options.parameter_tolerance = 0;
  options.max_num_iterations = 200;
  options.max_solver_time_in_seconds = most_seconds;
  options.logging_type = ceres::SILENT;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &declared, &summary);
  return {2 * summary.final_cost, static_cast<int>(summary.iterations.size()) - 1,
          summary.termination_type == ceres::USER_SUCCESS};
}

}  // namespace sparse_fits
