#pragma once

#include <concepts>
#include <sstream>
#include <string>
#include <string_view>

#include "descent/core/state.hpp"
#include "descent/io/records.hpp"

namespace descent::detail {

/// The state of some objects, in memory.
class StateSnapshot {
 public:
  using Remember = FunctionRef<void(const StateVisitor&)>;

  void take(Remember remember) {
    bytes_.clear();
    const auto sink = [this](std::string_view more) { bytes_ += more; };
    RecordWriter out(sink);
    remember(StateVisitor(out));
  }

  void restore(Remember remember) const {
    std::istringstream stream(bytes_);
    Reader reader(stream, "in memory");
    RecordReader in(reader);
    remember(StateVisitor(in));
  }

  /// As they would stand in a file.
  [[nodiscard]] const std::string& records() const { return bytes_; }

 private:
  std::string bytes_;
};

/// Runs `work`, and then puts the state of `object` back, if it has changed.
template <class Object>
void restoring_state_of([[maybe_unused]] Object& object, const std::invocable auto& work) {
  if constexpr (Stateful<Object>) {
    const auto remember = [&](const StateVisitor& keep) { object.remember(keep); };
    StateSnapshot before;
    before.take(remember);
    work();
    StateSnapshot after;
    after.take(remember);
    if (after.records() != before.records()) before.restore(remember);
  } else {
    work();
  }
}

}  // namespace descent::detail
