// A gas sensor that calibrates itself. A fit to twelve readings on the bench gives its response.
// In the field the sensor ages, and Adam follows it with one step for each reference reading.
// It runs on a microcontroller as it does on the host; only printf uses the heap.

#include <cmath>
#include <cstdio>
#include <descent/descent.hpp>
#include <random>

namespace {

/// The baseline in volts, its change over 20 °C, the span in volts, and the concentration that
/// gives half of the span, in thousands of ppm.
using Calibration = Eigen::Vector4f;

struct Reading {
  float gas;     // thousands of ppm, from a reference
  float warmth;  // (°C - 20) / 20
  float volts;
};

auto expected_volts(const auto& p, float gas, float warmth) {
  return p[0] + (p[1] * warmth) + (p[2] * gas / (p[3] + gas));
}

auto residual(const auto& p, const Reading& reading) {
  return expected_volts(p, reading.gas, reading.warmth) - reading.volts;
}

/// Stands in for the hardware.
class Sensor {
 public:
  Reading read(float gas, float warmth) {
    const float noise = 0.01F * (uniform() - 0.5F);
    return {gas, warmth, expected_volts(truth_, gas, warmth) + noise};
  }

  Reading read_in_field() {
    const float gas = 4 * uniform();
    return read(gas, (2 * uniform()) - 1);
  }

  void age_one_hour() {
    truth_[0] += 2e-5F;
    truth_[2] -= 6e-5F;
  }

 private:
  float uniform() { return static_cast<float>(random_()) / 0x1p31F; }

  Calibration truth_{0.4F, 0.05F, 2, 0.8F};
  std::minstd_rand random_{1};  // NOLINT(*-random-generator-seed): every run prints the same
};

descent::FitResult<Calibration> fit_on_bench(Sensor& sensor) {
  constexpr int count = 12;
  std::array<Reading, count> readings{};
  auto* next = readings.data();
  for (const float gas : {0.0F, 0.3F, 1.0F, 4.0F}) {
    for (const float warmth : {-1.0F, 0.0F, 1.0F}) *next++ = sensor.read(gas, warmth);
  }
  const auto residuals = descent::autodiff([&](const auto& p) {
    Eigen::Vector<std::remove_cvref_t<decltype(p[0])>, count> r;
    for (int i = 0; i < count; ++i) r[i] = residual(p, readings.data()[i]);
    return r;
  });
  return descent::least_squares(residuals, Calibration(0, 0, 1, 1));
}

}  // namespace

int main() {
  Sensor sensor;
  const auto bench = fit_on_bench(sensor);
  if (!bench.converged()) return 1;
  std::printf("On the bench:\n");
  for (int j = 0; const char* name : {"baseline", "per 20 C", "span", "half span at"}) {
    std::printf("  %-12s %6.3f +- %.3f\n", name, double{bench.x[j]},
                double{bench.standard_errors[j]});
    ++j;
  }

  Calibration online = bench.x;
  descent::Adam<Calibration> adam({.learning_rate = 0.001});
  Reading reading{};
  const auto squared_error = descent::autodiff([&](const auto& p) {
    const auto r = residual(p, reading);
    return r * r;
  });

  std::printf("In the field, the mean error in mV:\n  day  as on the bench  with Adam\n");
  constexpr int hours = 30 * 24;
  for (int month = 1; month <= 6; ++month) {
    float bench_error = 0;
    float online_error = 0;
    for (int hour = 0; hour < hours; ++hour) {
      sensor.age_one_hour();
      reading = sensor.read_in_field();
      if (month == 3 && hour == 0) reading.volts = NAN;  // a failed conversion
      Calibration gradient;
      const float error = std::sqrt(squared_error(online, gradient));  // before it learns from it
      if (!adam.try_step(online, gradient)) continue;
      online_error += error;
      bench_error += std::abs(residual(bench.x, reading));
    }
    std::printf("  %3d  %15.1f  %9.1f\n", 30 * month, double{1000 * bench_error / hours},
                double{1000 * online_error / hours});
  }
}
