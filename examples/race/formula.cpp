#include "race/formula.hpp"

#include <fmt/format.h>
#include <muParser.h>

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <numbers>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace race {
namespace {

[[noreturn]] void refuse(const std::string& text, std::size_t place, const std::string& cause) {
  throw std::invalid_argument(fmt::format("cannot read the formula: {}\n  {}\n  {:>{}}", cause,
                                          text, '^', std::min(place, text.size()) + 1));
}

// Lower case, with ^ for **. Every letter keeps its place.
std::string in_muparser_syntax(std::string text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto letter = static_cast<unsigned char>(text[i]);
    text[i] = std::isspace(letter) != 0 ? ' ' : static_cast<char>(std::tolower(letter));
    if (text.compare(i, 2, "**") == 0) text.replace(i, 2, "^ ");
  }
  return text;
}

// muparser would accept an assignment, and a list of which it gives the last value. For a
// parenthesis that stays open it gives no place.
void check_punctuation(const std::string& text) {
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool compares =
        std::string_view("<>!=").find(text[i]) != std::string_view::npos && text[i + 1] == '=';
    if (compares) {
      ++i;
    } else if (text[i] == '=') {
      refuse(text, i, "give only the part to the right of =");
    } else if (text[i] == ',' && open.empty()) {
      refuse(text, i, "a comma belongs between a function's arguments; a half is 0.5");
    } else if (text[i] == '(') {
      open.push_back(i);
    } else if (text[i] == ')') {
      if (open.empty()) refuse(text, i, "this parenthesis was never opened");
      open.pop_back();
    }
  }
  if (!open.empty()) refuse(text, open.back(), "this parenthesis is never closed");
}

}  // namespace

struct Formula::State {
  mu::Parser parser;
  double x = 0;
  double y = 0;
  bool uses_y = false;
};

Formula::Formula(const std::string& text) : state_(std::make_shared<State>()) {
  check_punctuation(text);
  mu::Parser& parser = state_->parser;
  try {
    parser.DefineVar("x", &state_->x);
    parser.DefineVar("y", &state_->y);
    parser.DefineConst("pi", std::numbers::pi);
    parser.DefineConst("e", std::numbers::e);
    parser.SetExpr(in_muparser_syntax(text));
    parser.Eval();
    const mu::varmap_type& used = parser.GetUsedVar();
    if (used.empty()) refuse(text, 0, "it has neither x nor y");
    state_->uses_y = used.contains("y");
  } catch (const mu::ParserError& error) {
    // The mark under the formula shows the place, in place of muparser's number.
    std::string cause = error.GetMsg();
    for (const char* tail : {" found at position", " at position", " at expression position"}) {
      cause = cause.substr(0, cause.find(tail));
    }
    refuse(text, static_cast<std::size_t>(std::max(error.GetPos(), 0)), cause);
  }
}

Eigen::Index Formula::variable_count() const { return state_->uses_y ? 2 : 1; }

double Formula::operator()(const Eigen::VectorXd& point) const {
  state_->x = point[0];
  if (state_->uses_y) state_->y = point[1];
  return state_->parser.Eval();
}

}  // namespace race
