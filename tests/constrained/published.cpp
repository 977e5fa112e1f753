// Reads published.txt.

#include <fstream>
#include <map>
#include <numbers>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "constrained/statement.hpp"

namespace constrained {
namespace {

/// The parts between separators, without spaces around them.
std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream >> std::ws, part, separator);) {
    parts.push_back(part.substr(0, part.find_last_not_of(' ') + 1));
  }
  return parts;
}

/// A formula in x1, x2 and so on, read by recursive descent.
class Parser {
 public:
  static Term parse(const std::string& text, const Terms& x) {
    Parser parser(text, x);
    const Term all = parser.sum();
    if (!parser.rest_.empty()) throw std::runtime_error("Cannot read " + text);
    return all;
  }

 private:
  Parser(const std::string& text, const Terms& x) : rest_(text), x_(x) {}

  bool accept(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  double number() {
    std::size_t length = 0;
    const double value = std::stod(std::string(rest_), &length);
    rest_.remove_prefix(length);
    return value;
  }

  Term sum() {
    Term total = rest_.starts_with('-') ? 0 : product();
    while (true) {
      if (accept("+")) {
        total += product();
      } else if (accept("-")) {
        total = total - product();
      } else {
        return total;
      }
    }
  }

  Term product() {
    Term total = factor();
    while (true) {
      if (accept("*")) {
        total = total * factor();
      } else if (accept("/")) {
        total = total / factor();
      } else {
        return total;
      }
    }
  }

  Term factor() {
    const Term base = primary();
    if (!accept("^")) return base;
    const double exponent = number();
    if (exponent > 0 && exponent == std::floor(exponent)) {
      return power(base, static_cast<int>(exponent));
    }
    return exp(exponent * log(base));
  }

  Term primary() {
    static const std::map<std::string_view, Term (*)(Term)> functions{
        {"(", [](Term a) { return a; }}, {"sin(", corpus::sin}, {"cos(", corpus::cos},
        {"exp(", corpus::exp},           {"log(", corpus::log}, {"sqrt(", corpus::sqrt}};
    for (const auto& [name, function] : functions) {
      if (!accept(name)) continue;
      const Term argument = sum();
      if (!accept(")")) throw std::runtime_error("No ) before " + std::string(rest_));
      return function(argument);
    }
    if (accept("pi")) return std::numbers::pi;
    if (accept("x")) return x_.at(static_cast<std::size_t>(number()) - 1);
    return number();
  }

  std::string_view rest_;
  const Terms& x_;
};

/// "low:high", of which either may be missing.
std::pair<double, double> range(const std::string& text) {
  const std::size_t colon = text.find(':');
  return {colon == 0 ? -unlimited : std::stod(text),
          colon + 1 == text.size() ? unlimited : std::stod(text.substr(colon + 1))};
}

void write(const std::vector<std::string>& fields, Statement& s) {
  s.least = std::stod(fields.at(1));
  const auto start = split(fields.at(2), ' ');
  const auto bounds = split(fields.at(3), ' ');
  for (std::size_t j = 0; j < start.size(); ++j) {
    const auto [lower, upper] = range(bounds[j % bounds.size()]);
    s.variable(std::stod(start[j]), lower, upper);
  }
  s.f = Parser::parse(fields.at(4), s.x);
  for (const std::string& constraint : split(fields.at(5), ';')) {
    const auto words = split(constraint, ' ');
    const std::string& relation = words.at(1);
    auto [lower, upper] = range(relation == "in" ? words.at(2) : ":");
    if (relation == "=" || relation == ">") lower = std::stod(words.at(2));
    if (relation == "=" || relation == "<") upper = std::stod(words.at(2));
    s.between(Parser::parse(words[0], s.x), lower, upper);
  }
}

}  // namespace

std::vector<Definition> published(Half half) {
  std::ifstream file(CONSTRAINED_PUBLISHED);
  if (!file) throw std::runtime_error("Cannot open " CONSTRAINED_PUBLISHED);
  std::vector<Definition> all;
  bool is_taken = half == Half::tuning;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('#') || !std::exchange(is_taken, !is_taken)) continue;
    const auto fields = split(line, '|');
    all.push_back({fields.at(0), split(fields.at(2), ' ').size(),
                   [fields](Statement& s, Random& /*random*/) { write(fields, s); }});
  }
  return all;
}

}  // namespace constrained
