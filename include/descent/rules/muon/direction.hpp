#pragma once

#include <algorithm>
#include <vector>

#include "descent/rules/muon/newton_schulz.hpp"
#include "descent/step/reduce.hpp"

namespace descent::detail {

/// The reduce phase of Muon: orthogonalizes `R::input` matrix by matrix, into the array that
/// follows the rule's slot.
template <class R, Real T>
class OrthogonalDirection {
  using Options = typename R::Options;

 public:
  explicit OrthogonalDirection(const Options& options)
      : blocks_(in_order(R::name, options.blocks)) {}

  void write(const Options& options, const StepInputs<T>& step) {
    const Shape shape = step.operands.shape;
    for (const Block& block : blocks_) block.require_within(shape.size());
    if (blocks_.empty() && step.form != Form::vector) {
      return write(options, step, 0, shape, R::scale(options, shape.rows, shape.cols),
                   step.form == Form::row_major);
    }
    Index covered = 0;
    for (const Block& block : blocks_) {
      write_vectors(options, step, covered, block.offset);
      write(options, step, block.offset, {block.rows, block.cols},
            R::scale(options, block.rows, block.cols));
      covered = block.end();
    }
    write_vectors(options, step, covered, shape.size());
  }

  void remember(const StateVisitor& keep) const {
    for (const Block& block : blocks_) {
      keep.setting("matrix", join({block.rows, " x ", block.cols, " from index ", block.offset}));
    }
  }

 private:
  /// Entries outside the blocks: those of each segment are one vector. It is scaled as a row, since
  /// its entries are not the outputs of a layer.
  void write_vectors(const Options& options, const StepInputs<T>& step, Index begin, Index end) {
    step.plan.for_each_segment(begin, end, [&](Index first, Index last, const Segment<T>&) {
      write(options, step, first, {last - first, 1}, R::scale(options, 1, last - first));
    });
  }

  /// Frozen entries, and those that a bound blocks, count as 0.
  void write(const Options& options, const StepInputs<T>& step, Index begin, Shape shape,
             double scale, bool row_major = false) {
    const Index end = begin + shape.size();
    const Index stepped = step.plan.count_not_frozen(begin, end);
    if (stepped == 0) return;
    T* const matrix = row_major ? iteration_.input(shape.cols, shape.rows)
                                : iteration_.input(shape.rows, shape.cols);
    if (stepped < shape.size()) std::fill_n(matrix, shape.size(), T{0});

    const auto input = R::template input<T>(options);
    step.for_each_run(begin, end, [&](const Run<T>& run) {
      const SegmentOptions<T> around(*run.segment, step.clipping, 0);
      const Box<T> box = step.box.from(run.index);
      const T* const mean = step.state.of(run)[0];
      T* const to = matrix + (run.index - begin);
      Passes<T, -1>(run.count).map([&](const auto& at) DESCENT_INLINE_LAMBDA {
        const auto x = at(run.x);
        at.set(to, box.projected_gradient(at, x, input(at(mean), around.gradient(x, at(run.g)))));
      });
    });
    iteration_.run(options.iterations, options.epsilon, step.plan.options().threads);

    step.for_each_run(begin, end, [&](const Run<T>& run) {
      const T* const from = matrix + (run.index - begin);
      T* const direction = step.state.of(run)[1];
      Passes<T, -1>(run.count).map([&](const auto& at) DESCENT_INLINE_LAMBDA {
        at.set(direction, static_cast<T>(scale) * at(from));
      });
    });
  }

  std::vector<Block> blocks_;
  NewtonSchulz<T> iteration_;
};

}  // namespace descent::detail
