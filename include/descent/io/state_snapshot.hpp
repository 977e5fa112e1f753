#pragma once

#include <concepts>
#include <sstream>
#include <string>
#include <string_view>

#include "descent/core/state.hpp"
#include "descent/io/records.hpp"

namespace descent::detail {

/// The state of an object, in memory.
class StateSnapshot {
 public:
  StateSnapshot() = default;

  template <Stateful Object>
  explicit StateSnapshot(Object& object) {
    const auto sink = [this](std::string_view more) { bytes_ += more; };
    RecordWriter out(sink);
    object.remember(StateVisitor(out));
  }

  void restore(Stateful auto& object) const {
    std::istringstream stream(bytes_);
    Reader reader(stream, "in memory");
    RecordReader in(reader);
    object.remember(StateVisitor(in));
  }

  void restore_if_changed(Stateful auto& object) const {
    if (StateSnapshot(object).bytes_ != bytes_) restore(object);
  }

  void remember(const StateVisitor& keep) { keep(bytes_); }

  /// As they would stand in a file.
  [[nodiscard]] const std::string& records() const { return bytes_; }

 private:
  std::string bytes_;
};

/// Runs `work`, and then puts the state of `object` back, if it has changed.
template <class Object>
void restoring_state_of([[maybe_unused]] Object& object, const std::invocable auto& work) {
  if constexpr (Stateful<Object>) {
    const StateSnapshot before(object);
    work();
    before.restore_if_changed(object);
  } else {
    work();
  }
}

}  // namespace descent::detail
