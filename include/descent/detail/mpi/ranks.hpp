#pragma once

#include <concepts>
#include <cstdint>
#include <istream>
#include <optional>
#include <sstream>
#include <string>
#include <tuple>
#include <utility>

#include "descent/detail/driver/team.hpp"
#include "descent/detail/mpi/conference.hpp"
#include "descent/detail/mpi/exchange.hpp"
#include "descent/detail/mpi/settings.hpp"

namespace descent::detail {

/// The ranks of a communicator as a Team; `Alone` says what each member is for.
///
/// No rank can leave the others waiting, because a rank always knows what they will do next.
/// Between `open` and `close` that is an Exchange, or the conference in `decide`. At any other time
/// it is a conference, since every other collective call is preceded by one.
class Ranks {
 public:
  explicit Ranks(MPI_Comm comm) : comm_(comm) {}

  [[nodiscard]] const Communicator& communicator() const { return comm_; }
  [[nodiscard]] bool leads() const { return comm_.rank() == 0; }
  [[nodiscard]] bool interrupted() const { return interruption_.has_value(); }

  void guard(const std::invocable auto& run) {
    phase_ = Phase::outside;
    interruption_.reset();
#ifdef DESCENT_EXCEPTIONS
    try {
      run();
    } catch (const std::exception& error) {
      announce(Failure(&error));
      throw;
    } catch (...) {
      announce(Failure(nullptr));
      throw;
    }
#else
    run();  // an error aborts this rank, and the launcher then ends the others
#endif
    phase_ = Phase::idle;
    confer(comm_, {}).raise_failure();
  }

  template <Parameter V, class M>
  void compare(const V& x, const M& optimizer, const auto& options, const auto&... more) {
    can_realign_ = Optimizer<M>;
    compare(x, describe_optimizer(optimizer).text() + describe_run(options, x, more...).text());
  }

  template <Parameter V>
  void share(V& x) {
    meet();
    comm_.broadcast(data_of(x), size_of(x));
  }

  void share_file(std::istream* file, const std::invocable<std::istream&> auto& read) {
    std::ostringstream contents;
    if (file != nullptr) contents << file->rdbuf();
    std::string bytes = std::move(contents).str();
    char present = file != nullptr ? 1 : 0;
    meet();
    comm_.broadcast(&present, 1);
    comm_.broadcast(bytes);
    std::istringstream stream(std::move(bytes));
    if (present != 0) read(stream);
  }

  template <Parameter V>
  void open(const V& x, bool has_callbacks) {
    exchange<V>().prepare(size_of(x));
    leave_ = [](Ranks& ranks) { ranks.exchange<V>().leave(ranks.comm_); };
    anyone_has_callbacks_ =
        meet(has_callbacks ? std::optional(Stop::callback) : std::nullopt).has_value();
    phase_ = Phase::running;
  }

  /// The weighted sum over the ranks of `compute`, which evaluates at x into g.
  template <Parameter V>
  Wide<ScalarOf<V>> sum(const V& x, V& g, double weight, const std::invocable auto& compute) {
    if (phase_ == Phase::idle) return sum_outside_a_run(x, g, weight, compute);
    return sum_in_run(x, g, weight, compute);
  }

  template <Parameter V>
  bool realign(V& x) {
    if (interrupted() || exchange<V>().had_same_x(comm_)) return false;
    if (!can_realign_) reject({"the ranks evaluated the objective at different points"});
    comm_.broadcast(data_of(x), size_of(x));
    return true;
  }

  std::optional<Stop> decide(const std::invocable auto& ask) {
    if (!anyone_has_callbacks_) return std::nullopt;
    phase_ = Phase::outside;
    const std::optional<Stop> stop = meet(ask());
    phase_ = Phase::running;
    return stop;
  }

  Stop close(Stop stop) {
    if (interruption_) return *interruption_;
    leave_(*this);
    phase_ = Phase::outside;
    return meet(stop).value_or(stop);
  }

 private:
  enum class Phase : std::uint8_t { idle, outside, running };

  template <Parameter V>
  Exchange<ScalarOf<V>>& exchange() {
    return std::get<Exchange<ScalarOf<V>>>(exchanges_);
  }

  /// A conference that throws if another rank has failed. All then know, so none announces it
  /// again.
  std::optional<Stop> meet(std::optional<Stop> stop = {}) {
    const Verdict verdict = confer(comm_, {stop});
    if (verdict.failure) phase_ = Phase::idle;
    verdict.raise_failure();
    return verdict.stop;
  }

  void announce(Failure failure) {
    const Phase phase = std::exchange(phase_, Phase::idle);
    if (phase == Phase::running) leave_(*this);
    if (phase != Phase::idle) confer(comm_, {.failure = std::move(failure)});
  }

  template <Parameter V>
  void compare(const V& x, const std::string& settings) {
    const std::string ours = join({"x = ", shape_as<V>(x).str(), "\n", settings});
    std::string leaders = ours;
    meet();
    comm_.broadcast(leaders);
    if (const auto difference = first_difference(leaders, ours)) {
      reject({"rank ", comm_.rank(), " disagrees with rank 0: ", *difference});
    }
  }

  template <Parameter V>
  Wide<ScalarOf<V>> sum_in_run(const V& x, V& g, double weight,
                               const std::invocable auto& compute) {
    const auto value = with_fresh_gradient(x, g, compute);
    const auto total = exchange<V>().sum(comm_, x, value, g, weight);
    if (!exchange<V>().someone_left()) return total;
    phase_ = Phase::outside;
    interruption_ = meet();
    return not_a_number();
  }

  /// A call that no driver has announced, such as check_gradient's, is a run of one evaluation.
  template <Parameter V>
  Wide<ScalarOf<V>> sum_outside_a_run(const V& x, V& g, double weight,
                                      const std::invocable auto& compute) {
    Wide<ScalarOf<V>> total = 0;
    guard([&] {
      Description point;
      describe_type<V>(point);
      point.add("the fingerprint of x", {fingerprint(x)});
      compare(x, point.text());
      resize(g, shape_as<V>(x));
      open(x, false);
      total = sum_in_run(x, g, weight, compute);
      phase_ = Phase::outside;
    });
    return total;
  }

  Communicator comm_;
  Phase phase_ = Phase::idle;
  std::tuple<Exchange<float>, Exchange<double>, Exchange<long double>> exchanges_;
  void (*leave_)(Ranks&) = nullptr;
  std::optional<Stop> interruption_;
  bool anyone_has_callbacks_ = false;
  bool can_realign_ = false;
};

}  // namespace descent::detail
