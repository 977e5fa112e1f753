#pragma once

#include <concepts>
#include <cstdint>
#include <istream>
#include <optional>
#include <sstream>
#include <string>
#include <tuple>
#include <utility>

#include "descent/core/serial.hpp"
#include "descent/mpi/agreement.hpp"
#include "descent/mpi/exchange.hpp"
#include "descent/mpi/settings.hpp"

namespace descent::detail {

/// The context of a run over the ranks of a communicator. `Serial` says what each member is for.
///
/// No rank can leave the others waiting, because it always knows their next collective call. After
/// an evaluation that is another Exchange, which a rank that wants anything else joins with a flag
/// that says so. At any other time it is an agreement, which comes before every other call.
class ProcessGroup {
 public:
  explicit ProcessGroup(MPI_Comm comm) : comm_(comm) {}

  [[nodiscard]] const Communicator& communicator() const { return comm_; }
  [[nodiscard]] bool is_root() const { return comm_.rank() == 0; }
  [[nodiscard]] bool interrupted() const { return interruption_.has_value(); }
  [[nodiscard]] bool has_callbacks() const { return has_callbacks_; }

  /// Without exceptions an error aborts this rank, and the launcher then ends the others.
  void run(const std::invocable auto& driver) {
    next_ = Next::agreement;
    interruption_.reset();
    on_exception(driver, [this](const std::exception* error) {
      if (next_ != Next::nothing) agree_on({.failure = Failure(error)});
      next_ = Next::nothing;
    });
    agree({});
    next_ = Next::nothing;
  }

  template <Parameter V>
  void start(V& x, bool has_callbacks, const auto&... settings) {
    require_same(describe_run(x, settings...));
    broadcast(x);
    has_callbacks_ =
        agree(has_callbacks ? std::optional(Stop::callback) : std::nullopt).has_value();
  }

  template <Parameter V>
  void broadcast(V& x) {
    agree({});
    comm_.broadcast(data_of(x), size_of(x));
  }

  void broadcast(std::istream* file, const std::invocable<std::istream&> auto& read) {
    std::ostringstream contents;
    if (file != nullptr) contents << file->rdbuf();
    std::string bytes = std::move(contents).str();
    char present = file != nullptr ? 1 : 0;
    agree({});
    comm_.broadcast(&present, 1);
    comm_.broadcast(bytes);
    std::istringstream stream(std::move(bytes));
    if (present != 0) read(stream);
  }

  template <Parameter V>
  auto evaluate(V& x, const std::invocable auto& compute) {
    while (true) {
      const auto value = compute();
      if (interrupted() || exchange<V>().had_same_x(comm_)) return value;
      comm_.broadcast(data_of(x), size_of(x));
    }
  }

  /// Every rank polls after the same evaluations, so no flag need announce it.
  std::optional<Stop> poll(const std::invocable auto& ask) {
    if (!has_callbacks_ || interrupted()) return interruption_;
    const Next after = std::exchange(next_, Next::agreement);
    const std::optional<Stop> stop = agree(ask());
    next_ = after;
    return stop;
  }

  std::optional<Stop> agree(std::optional<Stop> stop) {
    if (interruption_) return std::exchange(interruption_, std::nullopt);
    const Outcome outcome = agree_on({stop});
    if (outcome.failure) next_ = Next::nothing;  // all know of it now
    outcome.raise_failure();
    return outcome.stop;
  }

  /// The weighted sum over the ranks of `compute`, which evaluates at x into g.
  template <Parameter V>
  Wide<ScalarOf<V>> sum(const V& x, V& g, double weight, const std::invocable auto& compute) {
    if (next_ == Next::nothing) return sum_outside_a_run(x, g, compute);
    if (next_ == Next::agreement && !interrupted()) begin_exchanges(x);
    if (interrupted()) return not_a_number();
    const auto value = with_fresh_gradient(x, g, compute);
    const auto total = exchange<V>().sum(comm_, x, value, g, weight);
    if (!exchange<V>().someone_left()) return total;
    next_ = Next::agreement;
    interruption_ = agree({}).value_or(Stop::callback);
    return not_a_number();
  }

 private:
  enum class Next : std::uint8_t { nothing, agreement, exchange };

  template <Parameter V>
  Exchange<ScalarOf<V>>& exchange() {
    return std::get<Exchange<ScalarOf<V>>>(exchanges_);
  }

  template <Parameter V>
  void begin_exchanges(const V& x) {
    exchange<V>().prepare(size_of(x));
    leave_exchanges_ = [](ProcessGroup& self) { self.exchange<V>().leave(self.comm_); };
    interruption_ = agree({});
    if (!interrupted()) next_ = Next::exchange;
  }

  Outcome agree_on(const Outcome& own) {
    if (std::exchange(next_, Next::agreement) == Next::exchange) leave_exchanges_(*this);
    return common_outcome(comm_, own);
  }

  void require_same(const std::string& ours) {
    std::string roots = ours;
    agree({});
    comm_.broadcast(roots);
    if (const auto different = first_difference(roots, ours)) {
      reject({"rank ", comm_.rank(), " disagrees with rank 0: ", *different});
    }
  }

  /// A call that no driver has announced, such as check_gradient's, is a run of one evaluation.
  template <Parameter V>
  Wide<ScalarOf<V>> sum_outside_a_run(const V& x, V& g, const std::invocable auto& compute) {
    constexpr const char* advice =
        "; pass it as it is, with any further term inside the ranks' own";
    if (SerialOnly::reason == SerialOnly::Reason::on_threads) {
      reject({"mpi::sum is wrapped in another functor, so the run cannot use threads", advice});
    }
    Wide<ScalarOf<V>> total = 0;
    run([&] {
      if (SerialOnly::reason == SerialOnly::Reason::callback_may_stop) {
        reject({"mpi::sum is wrapped in another functor, so a callback's stop could not reach the ",
                "other ranks", advice});
      }
      require_same(describe_run(x) + join({"the fingerprint of x = ", fingerprint(x)}));
      resize(g, shape_as<V>(x));
      total = sum(x, g, 1, compute);
      next_ = Next::agreement;  // for every rank alike
    });
    return total;
  }

  Communicator comm_;
  Next next_ = Next::nothing;
  std::tuple<Exchange<float>, Exchange<double>, Exchange<long double>> exchanges_;
  void (*leave_exchanges_)(ProcessGroup&) = nullptr;
  std::optional<Stop> interruption_;
  bool has_callbacks_ = false;
};

}  // namespace descent::detail
