#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "descent/detail/support/errors.hpp"

namespace descent::detail {

/// The settings of a run as lines of "name = value", so that two runs can be compared and the
/// first difference named: a checkpoint against its reader, or one MPI rank against another.
class Description {
 public:
  void add(std::string_view name, std::initializer_list<Phrase> value) {
    text_ += join({name, " = ", join(value), "\n"});
  }
  void add(std::string_view name, std::optional<double> value) {
    value ? add(name, {*value}) : add(name, {"unset"});
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// Says how `theirs` first differs from `ours`, if it does.
inline std::optional<std::string> first_difference(std::string_view theirs, std::string_view ours) {
  if (theirs == ours) return std::nullopt;
  const auto differ = std::mismatch(theirs.begin(), theirs.end(), ours.begin(), ours.end()).first;
  const std::string_view same = theirs.substr(0, static_cast<std::size_t>(differ - theirs.begin()));
  const auto line_of = [start = same.rfind('\n') + 1](std::string_view text) {
    constexpr std::size_t longest = 200;
    const std::string_view line = text.substr(start, longest);
    return line.empty() ? "nothing" : join({"\"", line.substr(0, line.find('\n')), "\""});
  };
  return join({line_of(theirs), " there, but ", line_of(ours), " here"});
}

}  // namespace descent::detail
