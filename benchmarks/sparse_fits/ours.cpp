#include <descent/sparse.hpp>
#include <functional>
#include <numeric>

#include "problems.hpp"

namespace sparse_fits {
namespace {

using Eigen::VectorXd;
using Duals = descent::DualParameters<VectorXd>;

Duals residuals(const Graph& graph, const Duals& p) { return graph(p); }

Duals residuals(const GlobalFit& fit, const Duals& p) {
  Duals r(std::ssize(fit.values));
  Eigen::Index row = 0;
  for (Eigen::Index own = 2; own < p.size(); own += 2) {
    for (int i = 0; i < GlobalFit::points; ++i, ++row)
      r[row] =
          GlobalFit::residual(p.data(), &p[own], GlobalFit::time_of(i), fit.values.data()[row]);
  }
  return r;
}

Duals residuals(const Bundle& bundle, const Duals& p) {
  Duals r(2 * std::ssize(bundle.observations));
  for (auto* next = r.data(); const Bundle::Observation& seen : bundle.observations) {
    seen(&p[Bundle::camera_at(seen.camera)], &p[bundle.point_at(seen.point)], next);
    next += 2;
  }
  return r;
}

int fixed_count(const Graph& /*graph*/) { return 3; }
int fixed_count(const GlobalFit& /*fit*/) { return 0; }
int fixed_count(const Bundle& bundle) { return Bundle::camera_size * bundle.fixed_cameras; }

}  // namespace

Outcome fit_descent(const Problem& problem, double goal) {
  const auto f = descent::sparse_autodiff([&](const Duals& p) {
    return std::visit([&](const auto& own) { return residuals(own, p); }, problem);
  });
  const auto to_vector = [](const auto& own) -> VectorXd {
    return VectorXd::Map(own.start.data(), std::ssize(own.start));
  };
  std::vector<int> fixed(static_cast<std::size_t>(
      std::visit([](const auto& own) { return fixed_count(own); }, problem)));
  std::iota(fixed.begin(), fixed.end(), 0);
  const auto stop = [goal](const descent::Iterate<VectorXd>& at) {
    return at.value <= goal ? descent::Control::stop : descent::Control::proceed;
  };
  const auto fit =
      descent::least_squares(f, std::visit(to_vector, problem), {.fixed = fixed}, stop);
  return {fit.value, static_cast<int>(fit.iterations), fit.converged()};
}

}  // namespace sparse_fits
