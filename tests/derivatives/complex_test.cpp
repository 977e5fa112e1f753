// Complex numbers with active parts, against std::complex<long double>.
#include <complex>

#include "derivatives/reference.hpp"

namespace derivatives::complex_test {
namespace {

using Eigen::Vector4d;

constexpr int function_count = 34;

/// The calls are qualified, which is where the standard's own templates would be taken.
template <class T>
std::complex<T> apply(int function, const std::complex<T>& z, const std::complex<T>& w) {
  using Plain = std::conditional_t<descent::Real<T>, T, double>;
  const std::complex<Plain> datum(2, -1);
  const T x = w.real();
  std::complex<T> sum = 0;
  switch (function) {
    case 0:
      return std::sqrt(z);
    case 1:
      return std::exp(z);
    case 2:
      return std::log(z);
    case 3:
      return std::log10(z);
    case 4:
      return std::sin(z);
    case 5:
      return std::cos(z);
    case 6:
      return std::tan(z);
    case 7:
      return std::asin(z);
    case 8:
      return std::acos(z);
    case 9:
      return std::atan(z);
    case 10:
      return std::sinh(z);
    case 11:
      return std::cosh(z);
    case 12:
      return std::tanh(z);
    case 13:
      return std::asinh(z);
    case 14:
      return std::acosh(z + Plain{1});
    case 15:
      return std::atanh(z);
    case 16:
      return {std::abs(z), std::arg(z)};
    case 17:
      return std::norm(z) * std::conj(std::proj(w));
    case 18:
      return std::polar(x + 2, z.imag()) + std::polar(Plain{2}, x);
    case 19:
      return std::pow(z, Plain{0.5});
    case 20:
      return std::pow(z, w);
    case 21:
      return std::pow(z, x) + std::pow(x + 2, z);
    case 22:
      return std::pow(datum, w) + std::pow(z, datum) + std::pow(Plain{2}, z);
    case 23:
      return std::pow(w, 3) + std::pow(z, -2);
    case 24:
      return std::pow(w, Plain{1}) + std::pow(w, Plain{2});
    case 25:
      return (z * w) - (w / z) + (-z);
    case 26:
      return (x * z) + (x / z) + (w / (x + 2)) + (x - z) + (z - x);
    case 27:
      return (datum * x) + (datum / (x + 2)) + (x / datum) + (datum - x);
    case 28:
      return (datum * z) + (datum / z) + (w / datum) - datum;
    case 29:
      return (Plain{1} / (Plain{1} + z)) + (Plain{1} - (w * Plain{3} / Plain{2}));
    case 30:
      return sum += z, sum *= sum, sum -= x, sum /= z, sum *= Plain{2}, sum /= datum;
    case 31:
      return Eigen::numext::sqrt(z);
    case 32:
      return Eigen::numext::rsqrt(z);
    default:
      return Eigen::numext::log(z) * Eigen::numext::abs(z);
  }
}

TEST_CASE("The functions of <complex> have the right derivatives, on the axes too") {
  for (int function = 0; function < function_count; ++function) {
    const auto f = [function](const auto& p) {
      using T = ScalarIn<decltype(p)>;
      const std::complex<T> y = apply<T>(function, {p[0], p[1]}, {p[2], p[3]});
      return y.real() + (3 * y.imag());
    };
    for (const Vector4d& x :
         {Vector4d(0.5, 0, 0, 0), Vector4d(0, 0.5, 0, 1), Vector4d(0, -0.5, 1, 0),
          Vector4d(0.5, 0.5, -1, -1), Vector4d(-0.7, 1.2, 0.3, -0.4)}) {
      CAPTURE(function, x.transpose());
      check_both_modes(f, x);
    }
  }
}

// -ffast-math does not keep the sign of a zero.
#ifndef __FAST_MATH__
TEST_CASE("On a branch cut, the derivative is that of the side that the value is on") {
  const auto f =
      descent::autodiff([](const auto& p) { return sqrt(std::complex(p[0], p[1])).imag(); });
  Eigen::Vector2d g;
  CHECK(f(Eigen::Vector2d(-4, 0.0), g) == 2);
  CHECK(g.isApprox(Eigen::Vector2d(-0.25, 0)));
  CHECK(f(Eigen::Vector2d(-4, -0.0), g) == -2);
  CHECK(g.isApprox(Eigen::Vector2d(0.25, 0)));
}
#endif

}  // namespace
}  // namespace derivatives::complex_test
