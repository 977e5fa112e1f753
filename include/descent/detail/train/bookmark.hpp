#pragma once

#include <concepts>
#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "descent/detail/driver/audience.hpp"
#include "descent/detail/io/snapshot.hpp"
#include "descent/detail/support/fingerprint.hpp"
#include "descent/detail/train/options.hpp"

// The part of a checkpoint that only `train` needs: how far it got, and what its callbacks hold.

namespace descent::detail {

/// How far a run of `train` has got. It only ever stands between updates.
template <Real Value>
struct Bookmark {
  std::int64_t epochs = 0;    ///< finished
  std::int64_t position = 0;  ///< samples drawn in this epoch
  std::int64_t iterations = 0;
  std::int64_t evaluations = 0;
  std::int64_t skipped = 0;
  std::int64_t samples_used = 0;  ///< in this epoch
  std::int64_t stopped_early = 0;
  Value loss_sum = 0;  ///< over the samples used
  Value last_mean = not_a_number();

  [[nodiscard]] Value mean() const {
    return samples_used > 0 ? loss_sum / static_cast<Value>(samples_used) : last_mean;
  }

  void finish_epoch() {
    last_mean = mean();
    ++epochs;
    position = samples_used = 0;
    loss_sum = 0;
  }

  void each_count(const std::invocable<std::int64_t&> auto& visit) {
    for (std::int64_t* count :
         {&epochs, &position, &iterations, &evaluations, &skipped, &samples_used, &stopped_early}) {
      visit(*count);
    }
  }
  void remember(const std::invocable<Value&> auto& keep) {
    each_count(keep);
    keep(loss_sum);
    keep(last_mean);
  }
};

template <Parameter V>
void describe_bounds(Description& description, const Bounds<V>& bounds, const V& x) {
  if (const auto box = bounds.box_for(x)) {
    description.add("bounds", {"fingerprints ", fingerprint(box.lower, size_of(x)), " and ",
                               fingerprint(box.upper, size_of(x))});
  }
}

/// The options that decide which update comes next. The number of epochs is not one of them.
template <Parameter V>
Description describe_training(const TrainOptions<V>& options, Index sample_count, const V& x) {
  Description description;
  std::string seed;
  append(seed, options.seed);
  description.add("sample_count", {sample_count});
  description.add("batch_size", {(std::min)(options.batch_size, sample_count)});
  description.add("seed", {seed});
  description.add("accumulate", {options.accumulate});
  description.add("shuffle", {options.shuffle});
  description.add("skip_non_finite", {options.skip_non_finite});
  describe_bounds(description, options.bounds, x);
  return description;
}

template <class L>
concept NumberList =
    std::same_as<L, std::vector<typename L::value_type>> && Number<typename L::value_type>;

/// Turns a bookmark and the state of the callbacks into bytes and back.
template <Parameter V, class... Callbacks>
class TrainingRecord {
 public:
  using Mark = Bookmark<Wide<ScalarOf<V>>>;

  TrainingRecord(Description options, Audience<V, Callbacks...>& audience)
      : description_(std::move(options)), audience_(&audience) {
    audience.each([&](const auto& callback) {
      if constexpr (requires { callback.describe(description_); }) callback.describe(description_);
    });
    remember_callbacks([&]<class Item>(Item& /*item*/) {
      if constexpr (Number<Item>) {
        description_.add("callback state", {sizeof(Item), " bytes"});
      } else if constexpr (NumberList<Item>) {
        description_.add("callback state",
                         {"list of ", sizeof(typename Item::value_type), " bytes"});
      } else {
        description_.add("callback state", {"x"});
      }
    });
  }

  [[nodiscard]] std::string write(Mark mark) const {
    std::string bytes;
    const auto sink = [&bytes](std::string_view more) { bytes += more; };
    Writer out(sink);
    const auto keep = [&]<class Item>(Item& item) {
      if constexpr (Number<Item>) {
        out.number(item);
      } else {
        out.number<std::int64_t>(std::ssize(item));
        out.array(item.data(), std::ssize(item));
      }
    };
    out.text(description_.text());
    mark.remember(keep);
    remember_callbacks(keep);
    return bytes;
  }

  /// `name` is that of the checkpoint that the bytes come from.
  [[nodiscard]] Mark read(const std::string& bytes, const std::string& name, Shape shape,
                          Index sample_count) const {
    std::istringstream stream(bytes);
    Reader in(stream, name);
    if (bytes.empty()) in.fail({"was written by save, not by train; use load to start from it"});
    if (const auto difference = first_difference(in.text(), description_.text())) {
      in.fail({"is for another training run: ", *difference, "; remove it to start afresh"});
    }
    const auto restore = [&]<class Item>(Item& item) {
      if constexpr (Number<Item>) {
        item = in.number<Item>();
      } else if constexpr (NumberList<Item>) {
        const auto size = in.number<std::uint64_t>();
        in.expect(size, sizeof(typename Item::value_type));
        item.resize(static_cast<std::size_t>(size));
        in.array(item.data(), std::ssize(item));
      } else {
        const auto size = in.number<std::int64_t>();
        if (size != 0 && size != shape.size())
          in.fail({"is damaged: it holds an x of size ", size});
        resize(item, shape);
        in.array(item.setZero().data(), size);
      }
    };
    Mark mark;
    mark.remember(restore);
    bool possible = mark.position < sample_count;
    mark.each_count([&](std::int64_t count) { possible &= count >= 0 && count < longest_run; });
    if (!possible) in.fail({"is damaged: its place in the run is impossible"});
    remember_callbacks(restore);
    return mark;
  }

 private:
  void remember_callbacks(const auto& keep) const {
    audience_->each([&]<class C>(C& callback) {
      if constexpr (requires { callback.remember(keep); }) {
        static_assert(
            !requires { requires C::leader_only; },
            "descent: every rank restores a callback's state, so one with `remember` cannot be "
            "`leader_only`");
        callback.remember(keep);
      }
    });
  }

  Description description_;
  Audience<V, Callbacks...>* audience_;
};

}  // namespace descent::detail
