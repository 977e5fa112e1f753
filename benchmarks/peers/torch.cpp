#include <ATen/Parallel.h>
#include <ATen/ops/_amp_foreach_non_finite_check_and_unscale.h>
#include <ATen/ops/_fused_adam.h>
#include <torch/optim.h>

#include <memory>
#include <vector>

#include "peers/peers.hpp"

namespace peers {
namespace {

template <std::floating_point T>
at::Tensor tensor_on(std::span<const T> numbers) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): from_blob has no const form
  return torch::from_blob(const_cast<T*>(numbers.data()), {std::ssize(numbers)},
                          c10::CppTypeToScalarType<T>::value);
}

std::shared_ptr<torch::optim::Optimizer> optimizer_for(std::string_view rule,
                                                       const std::vector<at::Tensor>& x) {
  using namespace torch::optim;  // NOLINT(google-build-using-namespace)
  const auto heavy_ball = SGDOptions(rate).momentum(0.9);
  if (rule == "GradientDescent") return std::make_shared<SGD>(x, SGDOptions(rate));
  if (rule == "Momentum") return std::make_shared<SGD>(x, heavy_ball);
  if (rule == "Nesterov") return std::make_shared<SGD>(x, SGDOptions(heavy_ball).nesterov(true));
  if (rule == "AdaGrad") return std::make_shared<Adagrad>(x, AdagradOptions(rate));
  if (rule == "RMSProp") return std::make_shared<RMSprop>(x, RMSpropOptions(rate));
  if (rule == "Adam") return std::make_shared<Adam>(x, AdamOptions(rate));
  if (rule == "AdamW") return std::make_shared<AdamW>(x, AdamWOptions(rate));
  if (rule == "AMSGrad") return std::make_shared<Adam>(x, AdamOptions(rate).amsgrad(true));
  return nullptr;
}

}  // namespace

void set_torch_threads(int threads) { at::set_num_threads(threads); }

template <std::floating_point T>
Work torch_fused_adam(bool checked, std::span<T> x, std::span<const T> g) {
  const c10::InferenceMode no_autograd;
  const at::Tensor parameters = tensor_on<T>(x);
  // The step count is raised through a pointer, which spares the peer a tensor operation.
  return [checked, found = at::zeros({1}, at::kFloat), one = at::ones({1}, at::kFloat), parameters,
          gradient = tensor_on(g), m = at::zeros_like(parameters), v = at::zeros_like(parameters),
          step = at::zeros({}, at::kFloat)]() mutable {
    const c10::InferenceMode still_no_autograd;
    if (checked) {
      at::_amp_foreach_non_finite_check_and_unscale_(gradient, found, one);
      if (*found.template data_ptr<float>() != 0) return;
    }
    ++*step.template data_ptr<float>();
    at::_fused_adam_(parameters, gradient, m, v, {}, step, rate, 0.9, 0.999, 0, 1e-8, false, false);
  };
}

template <std::floating_point T>
Work torch_optim(std::string_view rule, std::span<T> x, std::span<const T> g) {
  const at::Tensor parameters = tensor_on<T>(x);
  parameters.mutable_grad() = tensor_on(g);
  const auto optimizer = optimizer_for(rule, {parameters});
  return optimizer ? Work([optimizer] { optimizer->step(); }) : nullptr;
}

template Work torch_fused_adam(bool, std::span<float>, std::span<const float>);
template Work torch_fused_adam(bool, std::span<double>, std::span<const double>);
template Work torch_optim(std::string_view, std::span<float>, std::span<const float>);
template Work torch_optim(std::string_view, std::span<double>, std::span<const double>);

}  // namespace peers
