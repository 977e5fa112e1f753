// descent at plain -O2 against libtorch and ensmallen at their best.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <descent/descent.hpp>
#include <vector>

#include "peers/peers.hpp"
#include "support/rosenbrock.hpp"
#include "support/subjects.hpp"

namespace bench {
namespace {

constexpr Index largest_in_l2 = 20'011;

template <descent::Real T>
using Peer = std::function<Work(std::span<T>, std::span<const T>)>;

/// Seconds a step for us and then each peer, or 0 for a peer that lacks the rule. All work on the
/// same x and g, so that none is favoured by where its arrays lie.
template <descent::Optimizer O, descent::Real T = typename O::Scalar>
std::vector<double> against(const O& optimizer, Index size, const std::vector<Peer<T>>& others) {
  const Vector<T> g = some_gradient<T>(size);
  Vector<T> x(size);
  const auto after_three_steps = [&](const Work& step) {
    x.setConstant(T{1} / 64);
    for (int i = 0; i < 3; ++i) step();
    return Vector<T>(x.array() - (T{1} / 64));
  };
  std::vector<Work> contenders{stepping(optimizer, x, g)};
  const Vector<T> ours = after_three_steps(contenders[0]);
  std::vector<bool> present{true};
  for (const Peer<T>& peer : others) {
    const auto count = static_cast<std::size_t>(size);
    const Work step = peer({x.data(), count}, {g.data(), count});
    present.push_back(bool(step));
    if (!step) continue;
    const T error = (after_three_steps(step) - ours).cwiseAbs().maxCoeff();
    require(error < T(1e-3) * ours.cwiseAbs().maxCoeff(), std::string(optimizer.name()));
    contenders.push_back(step);
  }
  std::vector<double> seconds = race(contenders, optimizer.step_options().threads > 1);
  for (std::size_t i = 0; i < present.size(); ++i) {
    if (!present[i]) seconds.insert(seconds.begin() + static_cast<Index>(i), 0);
  }
  return seconds;
}

template <descent::Real T>
double fused_row(Index size, int threads) {
  peers::set_torch_threads(threads);
  const auto seconds = against(descent::Adam<Vector<T>>({}, {.threads = threads}), size,
                               {std::bind_front(peers::torch_fused_adam<T>, false),
                                std::bind_front(peers::torch_fused_adam<T>, true)});
  row({name_of<T>(), std::to_string(size), duration(seconds[0]), duration(seconds[1]),
       times(seconds[1] / seconds[0]), times(seconds[2] / seconds[0])});
  return seconds[1] / seconds[0];
}

void fused_adam() {
  table("Adam against at::_fused_adam_",
        {"Type", "Size", "descent", "PyTorch", "Speed-up", "If PyTorch checks g"});
  std::vector<double> all;
  std::vector<double> in_l2;
  std::vector<double> in_memory;
  for (const auto measure : {fused_row<float>, fused_row<double>}) {
    for (const Index size : sizes) {
      all.push_back(measure(size, 1));
      if (size <= largest_in_l2) in_l2.push_back(all.back());
    }
    in_memory.push_back(all.back());
  }
  at_least("Geometric mean", geometric_mean(all), 2.5);
  at_least("Worst in L2", std::ranges::min(in_l2), 1.5);
  at_least("Worst beyond the caches", std::ranges::min(in_memory), 0.95);
}

void two_threads() {
  table("The same on two threads each",
        {"Type", "Size", "descent", "PyTorch", "Speed-up", "If PyTorch checks g"});
  for (const auto measure : {fused_row<float>, fused_row<double>}) {
    for (const Index size : {Index{100'003}, sizes[3], sizes[4]}) measure(size, 2);
  }
}

template <descent::Real T>
double memory_limit_row() {
  const Index size = sizes.back();
  const Vector<T> g = some_gradient<T>(size);
  Vector<T> x = Vector<T>::Ones(size);
  std::vector<T, descent::detail::StateAllocator<T>> state(static_cast<std::size_t>(2 * size));

  const Work move = [&] {
    peers::move_bytes<T>({x.data(), state.size() / 2}, g.data(), state.data(), state.data() + size);
  };
  const auto seconds =
      race({stepping(descent::Adam<Vector<T>>({}, {.check_finite = false}), x, g), move,
            stepping(descent::Adam<Vector<T>>(), x, g), [&] {
              peers::read_bytes(std::as_bytes(std::span(g.data(), state.size() / 2)));
              move();
            }});
  row({name_of<T>(), duration(seconds[0]), duration(seconds[1]), duration(seconds[2]),
       duration(seconds[3])});
  return seconds[0] / seconds[1];
}

void memory_limit() {
  table("Adam at 30M against loops that only move the same bytes",
        {"Type", "check_finite off", "Loop", "check_finite on", "Loop, with g read first"});
  const std::array ratios{memory_limit_row<float>(), memory_limit_row<double>()};
  at_most("Worst with check_finite off", std::ranges::max(ratios), 1.1);
}

template <descent::Real T>
void add_ratios(std::string_view rule, std::array<std::vector<double>, 2>& ratios) {
  const Peer<T> torch = std::bind_front(peers::torch_optim<T>, rule);
  const Peer<T> ensmallen = std::bind_front(peers::ensmallen<T>, rule);
  for (const Index size : sizes) {
    const auto seconds =
        against(descent::AnyOptimizer<Vector<T>>(rule, peers::rate), size, {torch, ensmallen});
    for (std::size_t peer = 0; peer < 2; ++peer)
      ratios.at(peer).push_back(seconds[peer + 1] / seconds[0]);
  }
}

void every_rule() {
  peers::set_torch_threads(1);
  table("Every rule: speed-up over all sizes and both types (target: 4x mean, 1x worst)",
        {"Rule", "torch::optim, mean", "worst", "ensmallen, mean", "worst"});
  for (const char* rule : {"GradientDescent", "Momentum", "Nesterov", "AdaGrad", "RMSProp",
                           "Adadelta", "Adam", "AdamW", "AMSGrad", "Nadam", "Adamax"}) {
    std::array<std::vector<double>, 2> ratios;
    add_ratios<float>(rule, ratios);
    add_ratios<double>(rule, ratios);
    std::vector<std::string> cells{rule};
    for (const auto& peer : ratios) {
      const auto worst = std::ranges::min_element(peer);
      const Index size = sizes.at(static_cast<std::size_t>(worst - peer.begin()) % sizes.size());
      cells.push_back(*worst > 0 ? times(geometric_mean(peer)) : "");
      cells.push_back(*worst > 0 ? fmt::format("{} at {}", times(*worst), size) : "");
    }
    row(cells);
  }
}

void small_problem() {
  Eigen::Vector2d ours;
  Eigen::Vector2d theirs;
  const auto seconds = race({
      [&] { ours = adam_by_minimize<Eigen::Vector2d>(); },
      [&] { theirs = Eigen::Vector2d(peers::ensmallen_rosenbrock(rosenbrock_iterations).data()); },
  });
  require(theirs.isApprox(ours, 1e-4), "Rosenbrock");
  table("Adam on 2-D Rosenbrock, an iteration", {"minimize", "ensmallen"});
  row({duration(seconds[0] / rosenbrock_iterations), duration(seconds[1] / rosenbrock_iterations)});
  at_least("Speed-up over ensmallen", seconds[1] / seconds[0], 3);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::run_sections(argc, argv,
                             {{"fused", bench::fused_adam},
                              {"memory-limit", bench::memory_limit},
                              {"rules", bench::every_rule},
                              {"rosenbrock", bench::small_problem},
                              {"threads", bench::two_threads}});
}
