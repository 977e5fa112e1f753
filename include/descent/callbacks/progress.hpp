#pragma once

#include <algorithm>
#include <cstdint>
#include <ostream>
#include <sstream>
#include <string>

#include "descent/core/callback.hpp"
#include "descent/io/terminal.hpp"
#include "descent/support/stopwatch.hpp"

namespace descent {

/// Shows how far a run has got: a bar on a terminal, and a plain line every few seconds in a log.
class Progress {
 public:
  enum class Style : std::uint8_t { automatic, bar, lines };
  static constexpr bool leader_only = true;  // under MPI, one rank prints

#ifdef DESCENT_OPERATING_SYSTEM
  Progress() : Progress(std::cerr) {}
#endif
  explicit Progress(std::ostream& out, Style style = Style::automatic)
      : out_(&out),
        bar_(style == Style::automatic ? detail::is_terminal(out) : style == Style::bar) {}

  void on_start() { run_ = {}; }

  template <Parameter V>
  void operator()(const Iterate<V>& at) {
    if (run_.first < 0) run_.first = at.iteration;
    run_.iteration = at.iteration;
    run_.total = at.max_iterations;
    run_.epoch = at.epoch;
    run_.value = static_cast<double>(at.value);
    if (at.iteration >= run_.next_look) look_at_clock();
  }

  template <Parameter V>
  void on_epoch(const Epoch<V>& epoch) {
    run_.iteration = epoch.iteration;
    run_.value = static_cast<double>(epoch.value);
  }

  void on_end(Stop stop) {
    if (run_.first >= 0) show(std::string(to_string(stop)), true);
  }

 private:
  static constexpr double seconds_per_bar = 0.1;
  static constexpr double seconds_per_line = 5;
  static constexpr double seconds_per_look = 1e-3;
  static constexpr double most_iterations_per_look = 64;  // in case the run slows down
  static constexpr double most_seconds = 1e9;             // so that an estimate fits an integer

  static std::string clock_text(double seconds) {
    const auto whole = static_cast<std::int64_t>((std::min)(seconds + 0.5, most_seconds));
    const auto padded = [](std::int64_t n) { return detail::join({n < 10 ? ":0" : ":", n}); };
    return (whole < 3600 ? detail::join({whole / 60})
                         : detail::join({whole / 3600, padded(whole / 60 % 60)})) +
           padded(whole % 60);
  }

  [[nodiscard]] double speed(double seconds) const {
    return seconds > 0 ? static_cast<double>(run_.iteration - run_.first) / seconds : 0;
  }

  // Reading the clock costs more than a small iteration, so fast runs do it less often.
  void look_at_clock() {
    const double now = run_.watch.seconds();
    const double per_second = speed(now);
    const double stride = std::clamp(per_second * seconds_per_look, 1.0, most_iterations_per_look);
    run_.next_look = run_.iteration + static_cast<std::int64_t>(stride);
    if (now < run_.next_show) return;
    run_.next_show = now + (bar_ ? seconds_per_bar : seconds_per_line);
    const auto left = static_cast<double>(run_.total - run_.iteration);
    show(per_second > 0 && run_.total > 0 ? clock_text(left / per_second) + " left" : "", false);
  }

  void show(const std::string& status, bool last) {
    constexpr std::size_t bar_width = 10;
    const double seconds = run_.watch.seconds();
    const double done =
        run_.total > 0 ? static_cast<double>(run_.iteration) / static_cast<double>(run_.total) : 1;
    std::ostringstream line;
    line.precision(4);
    const bool has_end = run_.total > 0 || run_.epoch == 0;
    if (bar_ && has_end) {
      std::string bar(static_cast<std::size_t>(done * bar_width), '#');
      bar.resize(bar_width, '-');
      line << '[' << bar << "] ";
    }
    if (run_.epoch > 0) line << "epoch " << run_.epoch << ' ';
    line << run_.iteration;
    if (has_end) line << '/' << run_.total;
    line << (run_.epoch > 0 ? "  loss " : "  f ") << run_.value;
    if (const double rate = speed(seconds); rate > 0) {
      line.precision(rate < 10 ? 2 : 0);
      line << "  " << std::fixed << rate << " it/s";
    }
    if (!status.empty()) line << "  " << status;
    std::string text = line.str();
    if (last) text += " in " + clock_text(seconds);
    if (bar_) text = detail::overwriting_line(text);
    *out_ << text << (bar_ && !last ? "" : "\n") << std::flush;
  }

  struct Run {
    detail::Stopwatch watch{};
    std::int64_t first = -1;  // a resumed run does not start at 0
    std::int64_t iteration = 0;
    std::int64_t total = 0;
    std::int64_t epoch = 0;
    std::int64_t next_look = 0;
    double value = 0;
    double next_show = 0;
  };

  std::ostream* out_;
  bool bar_;
  Run run_;
};

}  // namespace descent
