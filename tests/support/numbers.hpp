// Numbers and comparisons for tests. They go by bits, so they hold under -ffast-math too.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <random>

namespace support {

template <class T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;

inline double from_bits(std::uint64_t bits) {
  const volatile std::uint64_t hidden = bits;
  bits = hidden;
  double value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline double nan() { return from_bits(0x7FF8'0000'0000'0000); }
inline double infinity() { return from_bits(0x7FF0'0000'0000'0000); }

inline bool finite(double value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  const volatile std::uint64_t hidden = bits;
  return ((hidden >> 52U) & 0x7FFU) != 0x7FFU;
}

template <class E>
bool all_finite(const Eigen::DenseBase<E>& entries) {
  for (Eigen::Index i = 0; i < entries.size(); ++i) {
    if (!finite(static_cast<double>(entries(i % entries.rows(), i / entries.rows())))) return false;
  }
  return true;
}

/// Equal in every entry, and finite.
template <class A, class B>
bool same(const Eigen::MatrixBase<A>& a, const Eigen::MatrixBase<B>& b) {
  return a.rows() == b.rows() && a.cols() == b.cols() && all_finite(a) && all_finite(b) && a == b;
}

/// A few roundings of a number near 1.
template <class T>
inline constexpr double rounding = 4 * static_cast<double>(std::numeric_limits<T>::epsilon());

/// Seeded, and the same on every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed = 1) : engine_(seed) {}

  double between(double low, double high) {
    return low + ((high - low) * std::ldexp(static_cast<double>(engine_() >> 11U), -53));
  }
  int below(int count) { return static_cast<int>(between(0, count)); }

  /// Entries between -1 and 1.
  template <class V>
  V filled(Eigen::Index rows, Eigen::Index cols = 1) {
    V v;
    v.resize(rows, cols);
    for (Eigen::Index i = 0; i < v.size(); ++i) {
      v.data()[i] = static_cast<typename V::Scalar>(between(-1, 1));
    }
    return v;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace support
