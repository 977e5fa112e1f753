// Ipopt through its C++ interface.
#pragma once

#include <IpIpoptApplication.hpp>
#include <IpTNLP.hpp>
#include <algorithm>
#include <stdexcept>

#include "constrained/problem.hpp"

/// The part of a TNLP that does not depend on its functions. Its end is the start of its next
/// solve.
class Program : public Ipopt::TNLP {
 public:
  using Index = Ipopt::Index;

  bool get_bounds_info(Index /*n*/, double* x_l, double* x_u, Index /*m*/, double* g_l,
                       double* g_u) override {
    std::ranges::copy(variables.lower, x_l);
    std::ranges::copy(variables.upper, x_u);
    std::ranges::copy(constraints.lower, g_l);
    std::ranges::copy(constraints.upper, g_u);
    return true;
  }

  bool get_starting_point(Index /*n*/, bool /*init_x*/, double* x, bool init_z, double* z_l,
                          double* z_u, Index /*m*/, bool init_lambda, double* lambda) override {
    std::ranges::copy(point, x);
    if (init_z) std::ranges::copy(lower_multipliers, z_l);
    if (init_z) std::ranges::copy(upper_multipliers, z_u);
    if (init_lambda) std::ranges::copy(multipliers, lambda);
    return true;
  }

  void finalize_solution(Ipopt::SolverReturn /*status*/, Index n, const double* x,
                         const double* z_l, const double* z_u, Index m, const double* /*g*/,
                         const double* lambda, double f, const Ipopt::IpoptData* /*data*/,
                         Ipopt::IpoptCalculatedQuantities* /*quantities*/) override {
    point.assign(x, x + n);
    lower_multipliers.assign(z_l, z_l + n);
    upper_multipliers.assign(z_u, z_u + n);
    multipliers.assign(lambda, lambda + m);
    value = f;
  }

  constrained::Limits variables;
  constrained::Limits constraints;
  constrained::Numbers point;
  constrained::Numbers lower_multipliers;
  constrained::Numbers upper_multipliers;
  constrained::Numbers multipliers;
  double value = 0;
};

/// At its defaults, but silent.
inline Ipopt::SmartPtr<Ipopt::IpoptApplication> make_ipopt() {
  const Ipopt::SmartPtr<Ipopt::IpoptApplication> ipopt = IpoptApplicationFactory();
  ipopt->Options()->SetIntegerValue("print_level", 0);
  ipopt->Options()->SetStringValue("sb", "yes");
  if (ipopt->Initialize("") != Ipopt::Solve_Succeeded) throw std::runtime_error("Ipopt failed");
  return ipopt;
}
