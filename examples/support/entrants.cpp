#include "support/entrants.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstddef>
#include <stdexcept>

#include "support/number_text.hpp"

namespace support {
namespace {

std::optional<double> value_in(const std::string& text) {
  const std::string word = simplified(text);
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  return number_in(text);
}

bool is_automatic(const std::string& text) {
  return simplified(text) == "automatic" || simplified(text) == "auto";
}

void set_option(Entrant& entrant, const std::string& name, const std::string& text) {
  const std::optional<double> value = value_in(text);
  const std::string key = simplified(name);
  const bool is_rate = key == "rate" || key == "lr" || key == "learningrate";
  if (!value && !(is_rate && is_automatic(text))) {
    throw std::invalid_argument(
        fmt::format("{}: {} is \"{}\", which is not a number", entrant.name, name, text));
  }
  const auto is_same = [&](const auto& option) { return simplified(option.first) == key; };
  if (is_rate ? entrant.has_rate()
              : std::any_of(entrant.options.begin(), entrant.options.end(), is_same)) {
    throw std::invalid_argument(fmt::format("{}: {} is given twice", entrant.name, name));
  }
  if (is_rate) {
    entrant.rate = value;
    entrant.automatic = !value;
  } else {
    entrant.options.emplace_back(name, *value);
  }
}

// A word is a name, or else an option or a rate for the name before it.
void read_word(std::vector<Entrant>& entrants, const std::string& word, bool follows_comma) {
  const std::size_t equals = word.find('=');
  if (equals == std::string::npos && !value_in(word) && (follows_comma || !is_automatic(word))) {
    entrants.push_back({.name = word});
  } else if (entrants.empty()) {
    throw std::invalid_argument(fmt::format("\"{}\" must follow an optimizer's name", word));
  } else if (equals != std::string::npos) {
    set_option(entrants.back(), word.substr(0, equals), word.substr(equals + 1));
  } else if (follows_comma) {
    throw std::invalid_argument(fmt::format(
        "\"{}\" follows a comma; write a half as 0.5, and give several rates with --rates", word));
  } else {
    set_option(entrants.back(), "rate", word);
  }
}

}  // namespace

std::string simplified(std::string_view name) {
  std::string simple = CLI::ignore_case(std::string(name));
  std::erase_if(simple, [](char c) { return c == '-' || c == '_' || c == ' ' || c == '\t'; });
  return simple;
}

std::vector<Entrant> parse_entrants(const std::vector<std::string>& lists) {
  std::vector<Entrant> entrants;
  for (const std::string& list : lists) {
    for (std::size_t from = 0; from < list.size();) {
      const std::size_t to = std::min(list.find_first_of(",;:()", from), list.size());
      const std::string word = list.substr(from, to - from);
      if (!simplified(word).empty()) read_word(entrants, word, from > 0 && list[from - 1] == ',');
      from = to + 1;
    }
  }
  if (entrants.empty()) throw std::invalid_argument("--optimizers names no optimizer");
  return entrants;
}

std::vector<Entrant> with_rates(std::vector<Entrant> entrants, const std::vector<double>& rates) {
  if (rates.empty()) return entrants;
  if (std::all_of(entrants.begin(), entrants.end(),
                  [](const Entrant& e) { return e.has_rate(); })) {
    throw std::invalid_argument("--rates would have no effect, since each optimizer has its rate");
  }
  if (entrants.size() == 1) entrants.assign(rates.size(), Entrant(entrants.front()));
  if (rates.size() > 1 && rates.size() != entrants.size()) {
    throw std::invalid_argument(fmt::format(
        "--rates takes one rate, or one for each of the {} optimizers", entrants.size()));
  }
  for (std::size_t i = 0; i < entrants.size(); ++i) {
    if (!entrants[i].has_rate()) entrants[i].rate = rates[i % rates.size()];
  }
  return entrants;
}

void add_rates_option(CLI::App& app, std::vector<double>& rates) {
  app.add_option("-r,--rates", rates,
                 "One learning rate for all optimizers, one for each, or several for one")
      ->delimiter(',');
}

void EntrantOptions::add_to(CLI::App& app) {
  app.add_option("-o,--optimizers", names, "Names, such as adam,momentum")->delimiter(',');
  add_rates_option(app, rates);
}

std::vector<Entrant> EntrantOptions::chosen(std::vector<Entrant> usual) const {
  if (!names.empty()) usual.clear();
  for (const std::string& name : names) usual.push_back({.name = name});
  if (!rates.empty()) {
    for (Entrant& entrant : usual) entrant.rate.reset();
  }
  return with_rates(std::move(usual), rates);
}

}  // namespace support
