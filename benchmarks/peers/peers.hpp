// The other side of the comparisons. It is free of Eigen, since it is built for this CPU.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

namespace peers {

using Work = std::function<void()>;
inline constexpr double rate = 1e-3;

// Each makes a step of the rule with descent's name for it, on the caller's x and g, or nothing if
// the peer lacks the rule.

/// If `checked`, after the scan for NaN that PyTorch's GradScaler makes, which can skip the step.
template <std::floating_point T>
Work torch_fused_adam(bool checked, std::span<T> x, std::span<const T> g);

template <std::floating_point T>
Work torch_optim(std::string_view rule, std::span<T> x, std::span<const T> g);

template <std::floating_point T>
Work ensmallen(std::string_view rule, std::span<T> x, std::span<const T> g);

void set_torch_threads(int threads);

/// Reads and writes what Adam does, with next to no arithmetic.
template <std::floating_point T>
void move_bytes(std::span<T> x, const T* g, T* m, T* v);

/// Reads once, which is the least that a check of the gradient can do.
std::uint8_t read_bytes(std::span<const std::byte> bytes);

/// Adam on Rosenbrock's function from (-1.2, 1).
std::array<double, 2> ensmallen_rosenbrock(std::size_t iterations);

}  // namespace peers
