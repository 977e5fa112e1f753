#include <adept.h>

#include <cppad/cppad.hpp>
#include <memory>

#include "problems.hpp"

namespace bench {

Gradient cppad_gradient(const Problem& problem, const std::vector<double>& x) {
  CppAD::thread_alloc::hold_memory(true);
  std::vector<CppAD::AD<double>> variables(x.begin(), x.end());
  CppAD::Independent(variables);
  const std::vector result{std::visit([&](const auto& f) { return f(variables.data()); }, problem)};
  const auto tape = std::make_shared<CppAD::ADFun<double>>(variables, result);
  tape->optimize();
  return [tape, x, g = x, seed = std::vector{1.0}]() mutable {
    tape->Forward(0, x);
    g = tape->Reverse(1, seed);
    return g.data();
  };
}

Gradient adept_gradient(const Problem& problem, const std::vector<double>& x) {
  struct Workspace {
    adept::Stack stack;
    std::vector<adept::adouble> variables;
  };
  return [&problem, x, g = x, workspace = std::make_shared<Workspace>()]() mutable {
    auto& [stack, variables] = *workspace;
    const auto size = static_cast<adept::Index>(x.size());
    variables.resize(x.size());
    adept::set_values(variables.data(), size, x.data());
    stack.new_recording();
    const adept::adouble* const first = variables.data();
    adept::adouble result = std::visit([first](const auto& f) { return f(first); }, problem);
    result.set_gradient(1.0);
    stack.compute_adjoint();
    adept::get_gradients(first, size, g.data());
    return g.data();
  };
}

}  // namespace bench
