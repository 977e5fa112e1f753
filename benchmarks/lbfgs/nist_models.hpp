#pragma once

#include <Eigen/Core>
#include <cmath>
#include <map>
#include <numbers>
#include <string>

// The models of NIST's Statistical Reference Datasets for nonlinear regression, by file name.

namespace nist {

struct Observation {
  double y = 0;
  double x = 0;
  double x2 = 0;
};

/// The model's value less the observed one, for parameters b of any scalar type.
template <class T>
using Residual = T (*)(const Eigen::VectorX<T>& b, const Observation& at);

template <class T>
const std::map<std::string, Residual<T>>& models() {
  using std::atan2, std::cos, std::exp, std::log, std::pow, std::sin;
  using B = const Eigen::VectorX<T>&;
  using At = const Observation&;
  static constexpr double pi = std::numbers::pi;
  static constexpr auto bell = [](const T& z) -> T { return exp(-z * z); };
  static constexpr auto wave = [](const T& a, const T& b, const T& turns) -> T {
    return (a * cos(2 * pi * turns)) + (b * sin(2 * pi * turns));
  };

  constexpr Residual<T> saturation = [](B b, At p) -> T {
    return (b[0] * (1.0 - exp(-b[1] * p.x))) - p.y;
  };
  constexpr Residual<T> chwirut = [](B b, At p) -> T {
    return (exp(-b[0] * p.x) / (b[1] + (b[2] * p.x))) - p.y;
  };
  constexpr Residual<T> gauss = [](B b, At p) -> T {
    return (b[0] * exp(-b[1] * p.x)) + (b[2] * bell((p.x - b[3]) / b[4])) +
           (b[5] * bell((p.x - b[6]) / b[7])) - p.y;
  };
  constexpr Residual<T> lanczos = [](B b, At p) -> T {
    return (b[0] * exp(-b[1] * p.x)) + (b[2] * exp(-b[3] * p.x)) + (b[4] * exp(-b[5] * p.x)) - p.y;
  };
  constexpr Residual<T> rational = [](B b, At p) -> T {
    const Eigen::Index degree = b.size() / 2;
    T above = b[0];
    T below = 1.0;
    double power = 1;
    for (Eigen::Index k = 1; k <= degree; ++k) {
      power *= p.x;
      above += b[k] * power;
      below += b[degree + k] * power;
    }
    return (above / below) - p.y;
  };

  static const std::map<std::string, Residual<T>> all{
      {"Bennett5", [](B b, At p) -> T { return (b[0] * exp(-log(b[1] + p.x) / b[2])) - p.y; }},
      {"BoxBOD", saturation},
      {"Chwirut1", chwirut},
      {"Chwirut2", chwirut},
      {"DanWood", [](B b, At p) -> T { return (b[0] * exp(b[1] * log(p.x))) - p.y; }},
      {"ENSO",
       [](B b, At p) -> T {
         return b[0] + wave(b[1], b[2], T(p.x / 12)) + wave(b[4], b[5], p.x / b[3]) +
                wave(b[7], b[8], p.x / b[6]) - p.y;
       }},
      {"Eckerle4",
       [](B b, At p) -> T {
         return (b[0] / b[1] * bell((p.x - b[2]) / b[1] / std::numbers::sqrt2)) - p.y;
       }},
      {"Gauss1", gauss},
      {"Gauss2", gauss},
      {"Gauss3", gauss},
      {"Hahn1", rational},
      {"Kirby2", rational},
      {"Lanczos1", lanczos},
      {"Lanczos2", lanczos},
      {"Lanczos3", lanczos},
      {"MGH09",
       [](B b, At p) -> T {
         return (b[0] * p.x * (p.x + b[1]) / ((p.x * (p.x + b[2])) + b[3])) - p.y;
       }},
      {"MGH10", [](B b, At p) -> T { return (b[0] * exp(b[1] / (p.x + b[2]))) - p.y; }},
      {"MGH17",
       [](B b, At p) -> T {
         return b[0] + (b[1] * exp(-p.x * b[3])) + (b[2] * exp(-p.x * b[4])) - p.y;
       }},
      {"Misra1a", saturation},
      {"Misra1b",
       [](B b, At p) -> T { return (b[0] * (1.0 - pow(1.0 + (b[1] * p.x / 2.0), -2.0))) - p.y; }},
      {"Misra1c",
       [](B b, At p) -> T { return (b[0] * (1.0 - pow(1.0 + (b[1] * p.x * 2.0), -0.5))) - p.y; }},
      {"Misra1d", [](B b, At p) -> T { return (b[0] * b[1] * p.x / (1.0 + (b[1] * p.x))) - p.y; }},
      {"Nelson", [](B b, At p) -> T { return b[0] - (b[1] * p.x * exp(-b[2] * p.x2)) - log(p.y); }},
      {"Rat42", [](B b, At p) -> T { return (b[0] / (1.0 + exp(b[1] - (b[2] * p.x)))) - p.y; }},
      {"Rat43",
       [](B b, At p) -> T {
         return (b[0] * exp(-log(1.0 + exp(b[1] - (b[2] * p.x))) / b[3])) - p.y;
       }},
      // The certified values give the certified sum of squares with the arctangent from 0 to pi.
      {"Roszman1",
       [](B b, At p) -> T {
         return b[0] - (b[1] * p.x) - (T(atan2(b[2], T(p.x - b[3]))) / pi) - p.y;
       }},
      {"Thurber", rational},
  };
  return all;
}

}  // namespace nist
