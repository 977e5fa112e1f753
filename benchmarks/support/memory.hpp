#pragma once

#include <algorithm>
#include <fstream>
#include <string>

#include "support/race.hpp"

namespace bench {

/// A line of Linux's /proc/self/status, in bytes.
inline double status_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word && word != field;) continue;
  status >> kilobytes;
  return 1024 * kilobytes;
}

/// How far the process's memory rises during `work`.
inline double peak_bytes(const Work& work) {
  std::ofstream("/proc/self/clear_refs") << 5;  // resets the peak
  const double before = status_bytes("VmRSS:");
  work();
  return std::max(0.0, status_bytes("VmHWM:") - before);
}

}  // namespace bench
