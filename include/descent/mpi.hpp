#pragma once

#include <concepts>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "descent/descent.hpp"
#include "descent/mpi/process_group.hpp"

// Data-parallel `train` and `minimize`. Every rank of the communicator makes the same call.

namespace descent {
namespace detail {

/// A loss of which each rank computes the part that `choose(batch)` gives it.
template <class F, std::invocable<Batch> Choose>
class SharedLoss {
 public:
  SharedLoss(ProcessGroup& ranks, F& loss, Choose choose)
      : ranks_(&ranks), loss_(&loss), choose_(std::move(choose)) {}

  void remember(const StateVisitor& keep)
    requires Stateful<F>
  {
    loss_->remember(keep);
  }

  template <Parameter V>
  Wide<ScalarOf<V>> operator()(const V& x, const Batch& batch, V& g) {
    return evaluate_within({}, x, batch, g);
  }

  template <Parameter V>
  Wide<ScalarOf<V>> evaluate_within(const Box<ScalarOf<V>>& box, const V& x, const Batch& batch,
                                    V& g) {
    const Batch share = batch.with(choose_(batch));
    const double weight = static_cast<double>(share.size()) / static_cast<double>(batch.size());
    return ranks_->sum(x, g, weight,
                       [&] { return share.empty() ? 0 : call_within(*loss_, box, x, share, g); });
  }

 private:
  ProcessGroup* ranks_;
  F* loss_;
  Choose choose_;
};

template <Optimizer O, class F, std::invocable<Batch> Choose, class X, Parameter V,
          class... Callbacks>
TrainResult<V> train_shared(ProcessGroup& ranks, Choose choose, O& optimizer, F& loss,
                            const X& start, Index sample_count, const TrainOptions<V>& options,
                            Callbacks&... callbacks) {
  static_assert(!SparseLoss<F, V>,
                "descent: MPI sums dense gradients, so the loss must take g as a V&");
  if constexpr (!SparseLoss<F, V> && is_sound_training<O, F, X, Batch, Callbacks...>()) {
    ranks.run([&] {
      if (Stateful<F> && !options.checkpoint.empty() && ranks.communicator().size() > 1) {
        reject({"mpi::train: a checkpoint cannot hold the state of each rank's loss; take random ",
                "numbers from batch.seed, and remove the loss's remember"});
      }
    });
    SharedLoss<F, Choose> shared(ranks, loss, std::move(choose));
    return run_train<SampleBatches<V>>(ranks, optimizer, shared, start, sample_count, options,
                                       unwrapped(callbacks)...);
  } else {
    return {};
  }
}

}  // namespace detail

namespace mpi {

/// The sum over all ranks of their own objectives. Wrapped in another functor it refuses a run
/// whose callbacks could stop it, since that could not reach the other ranks.
template <std::move_constructible F>
class Sum {
 public:
  Sum(MPI_Comm comm, F local) : ranks_(comm), local_(std::move(local)) {}

  [[nodiscard]] detail::ProcessGroup& processes() const { return ranks_; }

  template <Parameter V>
  Wide<ScalarOf<V>> operator()(const V& x, V& g) const {
    return evaluate_within({}, x, g);
  }

  template <Parameter V>
  Wide<ScalarOf<V>> evaluate_within(const detail::Box<ScalarOf<V>>& box, const V& x, V& g) const {
    if constexpr (detail::is_sound_objective<detail::Callable<F>, V>()) {
      return ranks_.sum(x, g, 1,
                        [&] { return detail::call_within(detail::unwrapped(local_), box, x, g); });
    } else {
      return 0;
    }
  }

 private:
  mutable detail::ProcessGroup ranks_;
  mutable F local_;
};

/// An objective for `minimize` from one that covers this rank's part of the data.
template <std::move_constructible F>
Sum<F> sum(MPI_Comm comm, F local) {
  return {comm, std::move(local)};
}

/// `descent::train` where every rank can see every sample, and takes an equal share of each batch.
/// All start from rank 0's `start`.
template <Optimizer O, class F, class X = ParametersOf<O>, class... Callbacks>
TrainResult<ParametersOf<O>> train(MPI_Comm comm, O&& optimizer, F&& loss, const X& start,
                                   Index sample_count,
                                   const TrainOptions<ParametersOf<O>>& options = {},
                                   Callbacks&&... callbacks) {
  detail::ProcessGroup ranks(comm);
  const auto rank = static_cast<std::size_t>(ranks.communicator().rank());
  const auto size = static_cast<std::size_t>(ranks.communicator().size());
  const auto equal_share = [rank, size](Batch batch) {
    const std::size_t begin = batch.size() * rank / size;
    return batch.subspan(begin, (batch.size() * (rank + 1) / size) - begin);
  };
  return detail::train_shared(ranks, equal_share, optimizer, detail::unwrapped(loss), start,
                              sample_count, options, callbacks...);
}

/// `descent::train` where each rank holds `own_sample_count` samples of its own, which its loss
/// knows by the indices from 0. The run is that of one process on all ranks' samples laid end to
/// end.
template <Optimizer O, class F, class X = ParametersOf<O>, class... Callbacks>
TrainResult<ParametersOf<O>> train_sharded(MPI_Comm comm, O&& optimizer, F&& loss, const X& start,
                                           Index own_sample_count,
                                           const TrainOptions<ParametersOf<O>>& options = {},
                                           Callbacks&&... callbacks) {
  detail::ProcessGroup ranks(comm);
  const std::vector<std::int64_t> counts = ranks.communicator().gather(own_sample_count);
  for (const std::int64_t count : counts) {
    detail::at_least("train_sharded", "a rank's sample count", count, 0);
  }
  const auto total = [&](Index rank_count) {
    return std::accumulate(counts.begin(), counts.begin() + rank_count, Index{0});
  };
  std::vector<Eigen::Index> own;
  const auto own_samples = [&, first = total(ranks.communicator().rank())](Batch batch) {
    own.clear();
    for (const Index sample : batch) {
      if (sample >= first && sample - first < own_sample_count)
        own.push_back(static_cast<Eigen::Index>(sample - first));
    }
    return Batch::Samples(own);
  };
  return detail::train_shared(ranks, own_samples, optimizer, detail::unwrapped(loss), start,
                              total(std::ssize(counts)), options, callbacks...);
}

/// Not available: the ranks' sources would end at different times, and each have a state to save.
template <class... Arguments>
void train_on(Arguments&&... /*unused*/) {
  static_assert(sizeof...(Arguments) == 0,
                "descent: train_on runs in one process; under MPI use mpi::train_sharded");
}

}  // namespace mpi
}  // namespace descent
