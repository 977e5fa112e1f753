#include <fmt/format.h>

#include <algorithm>
#include <descent/optimizers.hpp>
#include <descent/train.hpp>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

#include "interfaces/sections.hpp"
#include "support/memory.hpp"
#include "support/ratings.hpp"

namespace bench {
namespace {

using Floats = Vector<float>;
using Adam = descent::Adam<Floats>;

/// The loop that a user would write around `lazy_step`.
void epoch_by_hand(const Ratings& model, Adam& adam, Floats& x, std::vector<Index>& order) {
  descent::SparseGradient<Floats> g(x);
  std::shuffle(order.begin(), order.end(), std::mt19937_64(order.size()));
  for (Index at = 0; at < Ratings::count; at += Ratings::batch_size) {
    g.clear();
    model(x, {order.data() + at, Ratings::batch_size}, g);
    adam.lazy_step(x, g);
  }
}

/// Seconds an epoch, through `train` and by hand. A run copies its start once, so it takes several.
std::vector<double> sparse_epochs(Index table_size, Index rated, bool frozen_block) {
  const int epochs = rated < table_size ? 20 : 4;
  Ratings model(table_size, rated);
  descent::StepOptions options;
  if (frozen_block)
    options.groups = {
        {.block = model.layout.add("frozen", 20 * table_size * Ratings::rank), .frozen = true}};
  const Floats start = 0.1F * Floats::Random(model.layout.size());
  Adam adam({}, options);
  std::vector<Index> order(Ratings::count);
  std::iota(order.begin(), order.end(), 0);
  const auto train = [&](int count) -> Work {
    return [&, count] {
      descent::train(adam, model, start, Ratings::count,
                     {.epochs = count, .batch_size = Ratings::batch_size});
    };
  };
  Floats x = start;
  const Work by_hand = [&] {
    for (int epoch = 0; epoch < epochs; ++epoch) epoch_by_hand(model, adam, x, order);
  };
  by_hand();
  const auto seconds = race({train(epochs), train(0), by_hand});
  return {(seconds[0] - seconds[1]) / epochs, seconds[2] / epochs};
}

/// By hand, since `train` ends by settling all of x.
Work epoch_with_l2(Index table_size, Index rated) {
  const Ratings model(table_size, rated);
  std::vector<Index> order(Ratings::count);
  std::iota(order.begin(), order.end(), 0);
  Work epoch = [model, order, adam = Adam({}, {.l2 = 1e-4}),
                x = Floats(0.1F * Floats::Random(model.layout.size()))]() mutable {
    epoch_by_hand(model, adam, x, order);
  };
  epoch();  // allocates the state
  return epoch;
}

template <descent::Real T>
double averaging_row() {
  using V = Vector<T>;
  std::vector<std::string> cells{name_of<T>()};
  double worst = 0;
  for (const Index size : sizes) {
    const V slope = some_gradient<T>(size);
    const auto loss = [&](const V& x, const descent::Batch& /*batch*/, V& g) {
      return g += slope, x[0];
    };
    const int updates = size > 10'000'000 ? 12 : size > 100'000 ? 100 : 1000;
    const auto train = [&](double average, int count) -> Work {
      return [&, average, count] {
        descent::train(descent::Adam<V>(), loss, slope, count,
                       {.batch_size = 1, .average = average});
      };
    };
    // Runs of one update show the time that a run takes to start and to end.
    const auto seconds = race({train(0.999, updates), train(0, updates), train(0.999, 1),
                               train(0, 1), stepping(descent::Adam<V>(), slope)});
    const double once = (seconds[2] - seconds[3]) / seconds[4];
    const double ratio = 1 + ((((seconds[0] - seconds[1]) / seconds[4]) - once) / (updates - 1));
    cells.push_back(fmt::format("{} ({:.1f})", times(ratio), once));
    if (has_target(size)) worst = std::max(worst, ratio);
  }
  row(cells);
  return worst;
}

double stream_bytes(int length) {
  return peak_bytes([length] {
    auto source = [left = length]() mutable {
      return left-- > 0 ? std::optional(Floats::Constant(1000, 1).eval()) : std::nullopt;
    };
    const auto loss = [](const Floats& x, const Floats& batch, Floats& g) {
      return (g = x - batch).squaredNorm() / 2;
    };
    require(descent::train_on(Adam(), loss, Floats::Zero(1000), source).iterations == length,
            "a stream");
  });
}

}  // namespace

void sparse_training() {
  constexpr Index size = Ratings::usual_table_size;
  constexpr Index few = 2000;  // their columns stay in cache
  table("An epoch of matrix factorisation with Adam", {"Tables", "train", "By hand", "Ratio"});
  const auto measure = [](const std::string& what, Index table_size, Index rated, bool frozen) {
    const auto seconds = sparse_epochs(table_size, rated, frozen);
    row({what, duration(seconds[0]), duration(seconds[1]), times(seconds[0] / seconds[1])});
    return seconds;
  };
  const auto usual = measure("120,000 x 32", size, size, false);
  measure("The same, beside a frozen block ten times their size", size, size, true);
  measure("1,200,000 x 32", 10 * size, 10 * size, false);
  const auto small = measure("120,000 x 32, with 2,000 columns in use", size, few, false);
  const auto large = measure("1,200,000 x 32, with 2,000 columns in use", 10 * size, few, false);
  const Work small_l2 = epoch_with_l2(size, few);
  const Work large_l2 = epoch_with_l2(10 * size, few);
  const auto with_l2 = race({[&] { small_l2(); }, [&] { large_l2(); }});
  row({"120,000 x 32, with 2,000 columns in use and l2", "", duration(with_l2[0]), ""});
  row({"1,200,000 x 32, with 2,000 columns in use and l2", "", duration(with_l2[1]), ""});
  at_most("train against the loop by hand", usual[0] / usual[1], 1.2);
  at_most("Ten times the tables, cache misses aside", large[0] / small[0], 1.1);
  at_most("The same with l2", with_l2[1] / with_l2[0], 1.1);
}

void averaging() {
  table(
      "Adam's step with a moving average, against without; in brackets, what it adds to a run "
      "once, in steps",
      by_size({"Type"}));
  const double in_float = averaging_row<float>();
  at_most("Worst at 1k and 20k", std::max(in_float, averaging_row<double>()), 1.3);
}

void streams() {
  stream_bytes(10);  // touches the code and the heap
  table("Peak extra memory of train_on", {"100,000 batches", "1,000,000 batches"});
  row({fmt::format("{:.0f} kB", stream_bytes(100'000) / 1e3),
       fmt::format("{:.0f} kB", stream_bytes(1'000'000) / 1e3)});
}

}  // namespace bench
