// Without an argument, checks what stays usable without exceptions. With one, makes that mistake.

#include <csignal>
#include <cstdio>
#include <descent/descent.hpp>

#include "../support/numbers.hpp"

using Eigen::VectorXd;

int main(int argc, char** argv) {
  // CTest fails a test that a signal ends, whatever it printed.
  std::signal(SIGABRT, [](int) {
    std::fputs("aborted\n", stderr);  // NOLINT(bugprone-signal-handler): abort() raised it itself
    std::_Exit(1);
  });
  const std::string_view mistake = argc > 1 ? argv[1] : "";

  descent::Adam<VectorXd> adam({.learning_rate = 0.1}, {.threads = mistake == "threads" ? 2 : 1});
  VectorXd x{{1, 2}};
  const VectorXd bad{{1, support::nan()}};
  if (mistake == "step") adam.step(x, bad);

  const auto bowl = [](const VectorXd& at, VectorXd& g) { return (g = at).squaredNorm() / 2; };
  const bool usable = !adam.try_step(x, bad) && descent::minimize(adam, bowl, x).converged() &&
                      descent::minimize(descent::LBFGS<VectorXd>(), bowl, x).converged();
  return usable ? 0 : 1;
}
