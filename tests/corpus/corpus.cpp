#include "corpus/corpus.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "corpus/definitions.hpp"

namespace corpus {

Numbers repeated(int size, const Numbers& pattern) {
  Numbers numbers(static_cast<std::size_t>(size));
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = pattern[i % pattern.size()];
  return numbers;
}

Numbers tabulated(int size, double (*entry)(double)) {
  Numbers numbers;
  for (int i = 1; i <= size; ++i) numbers.push_back(entry(i));
  return numbers;
}

double nth(const Numbers& numbers, int i) { return numbers.at(static_cast<std::size_t>(i - 1)); }

double scatter(int i, int j) {
  static const Numbers table = [] {
    std::mt19937 random(1);
    Numbers numbers(65521);
    for (double& number : numbers) number = std::ldexp(static_cast<double>(random()), -31) - 1;
    return numbers;
  }();
  return table[static_cast<std::size_t>(i + (1009 * j)) % table.size()];
}

void Catalog::add(const char* name, const Numbers& start, const std::function<Term(X)>& body) {
  problems.push_back({name, Formula(static_cast<int>(start.size()), body), start});
}

void Catalog::within(const Numbers& lower, const Numbers& upper) {
  Problem& problem = problems.back();
  problem.lower = repeated(static_cast<int>(problem.start.size()), lower);
  problem.upper = repeated(static_cast<int>(problem.start.size()), upper);
}

const std::vector<Problem>& problems(Half half) {
  static const auto halves = [] {
    Catalog catalog;
    add_more_garbow_hillstrom(catalog);
    add_andrei(catalog);
    add_bounded(catalog);
    add_fits(catalog);
    std::array<std::vector<Problem>, 2> both;
    for (std::size_t k = 0; k < catalog.problems.size(); ++k) {
      both[k % 2].push_back(catalog.problems[k]);
    }
    return both;
  }();
  return halves[static_cast<std::size_t>(half)];
}

std::string_view to_string(Variant variant) {
  constexpr std::array names{"plain", "scaled", "units", "offset", "symmetric", "boxed"};
  return names[static_cast<std::size_t>(variant)];
}

static double transformed(double entry, double origin, double unit) {
  return std::abs(entry) == unbounded ? entry : origin + (unit * entry);
}

Instance::Instance(const Problem& source, Variant kind)
    : problem(&source),
      variant(kind),
      name(source.name + " (" + std::to_string(source.start.size()) + ") " +
           std::string(to_string(kind))),
      start(source.start),
      lower(source.lower),
      upper(source.upper),
      origin(start.size(), 0),
      unit(start.size(), 1) {
  const int seed = static_cast<int>(source.name.size());
  const double mean =
      std::accumulate(start.begin(), start.end(), 0.0) / static_cast<double>(start.size());
  if (kind == Variant::scaled) factor = seed % 2 == 0 ? 1e-6 : 1e6;
  if (kind == Variant::offset) constant = 1000;
  if (kind == Variant::boxed && lower.empty()) {
    lower.assign(start.size(), -unbounded);
    upper.assign(start.size(), unbounded);
  }
  for (std::size_t i = 0; i < start.size(); ++i) {
    const double size = start[i] == 0 ? 1 : std::abs(start[i]);
    if (kind == Variant::symmetric) start[i] = mean;
    if (!lower.empty()) start[i] = std::clamp(start[i], lower[i], upper[i]);
    if (kind == Variant::boxed && i % 2 == 0) {
      lower[i] = std::max(lower[i], start[i] - (size / 2));
      upper[i] = std::min(upper[i], start[i] + (size / 2));
    }
    if (kind == Variant::offset) origin[i] = 100 * size;
    if (kind == Variant::units) {
      unit[i] = std::pow(10, (6 * scatter(0, seed)) + (2 * scatter(static_cast<int>(i) + 1, seed)));
    }
  }
  for (Numbers* numbers : {&start, &lower, &upper}) {
    for (std::size_t i = 0; i < numbers->size(); ++i) {
      double& entry = (*numbers)[i];
      entry = transformed(entry, origin[i], unit[i]);
    }
  }
}

template <class T>
T Instance::evaluate(const T* x, T* gradient) const {
  thread_local std::vector<T> own;
  own.resize(start.size());
  for (std::size_t i = 0; i < own.size(); ++i)
    own[i] = static_cast<T>((x[i] - origin[i]) / unit[i]);
  const T value = problem->formula.evaluate(own.data(), gradient);
  for (std::size_t i = 0; i < own.size(); ++i) gradient[i] *= static_cast<T>(factor / unit[i]);
  return static_cast<T>((factor * value) + constant);
}

template float Instance::evaluate(const float*, float*) const;
template double Instance::evaluate(const double*, double*) const;

std::vector<Instance> instances(Half half) {
  std::vector<Instance> all;
  for (const Problem& problem : problems(half)) {
    for (const Variant variant : variants) {
      const Instance instance(problem, variant);
      Numbers gradient = instance.start;
      const double value = instance.evaluate(instance.start.data(), gradient.data());
      const bool repeats = variant == Variant::symmetric &&
                           std::ranges::min(problem.start) == std::ranges::max(problem.start);
      if (!repeats && std::isfinite(std::accumulate(gradient.begin(), gradient.end(), value))) {
        all.push_back(instance);
      }
    }
  }
  return all;
}

}  // namespace corpus
