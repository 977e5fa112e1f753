#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "descent/core/archive.hpp"

namespace descent::detail {

/// Collects settings as lines of "name = value", and no state.
class Description final : public Archive {
 public:
  void setting(std::string_view line) override { (text_ += line) += '\n'; }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// Two lines that differ, for a message. An empty one is missing.
inline std::string difference(std::string_view theirs, std::string_view ours) {
  const auto shown = [](std::string_view line) {
    constexpr std::size_t longest = 200;
    return line.empty() ? "nothing" : join({"\"", line.substr(0, longest), "\""});
  };
  return join({shown(theirs), " there, but ", shown(ours), " here"});
}

/// Says how the lines of `theirs` first differ from `ours`, if they do.
DESCENT_ON_DEMAND std::optional<std::string> first_difference(std::string_view theirs,
                                                              std::string_view ours) {
  if (theirs == ours) return std::nullopt;
  const auto differ = std::mismatch(theirs.begin(), theirs.end(), ours.begin(), ours.end()).first;
  const std::string_view same = theirs.substr(0, static_cast<std::size_t>(differ - theirs.begin()));
  const auto line_of = [start = same.rfind('\n') + 1](std::string_view text) {
    return text.substr(start, text.find('\n', start) - start);
  };
  return difference(line_of(theirs), line_of(ours));
}

}  // namespace descent::detail
