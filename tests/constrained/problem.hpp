// Test problems with constraints, and an independent judge of where a run ends.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "constrained/model.hpp"
#include "corpus/corpus.hpp"

namespace constrained {

using corpus::Half;

/// Infinity. It is defined in the library, which is never built with -ffast-math.
extern const double unlimited;

/// The most by which a solution may miss a limit or the least f, as `violation` and `gap` count.
inline constexpr double accuracy = 1e-6;

/// A solver gets a sparse Jacobian for more variables than this.
inline constexpr std::size_t most_dense = 100;

enum class Kind : std::uint8_t { nonconvex, convex, infeasible };

/// Limits on each of several numbers, and the size that counts as 1 in each.
struct Limits {
  Numbers lower{};
  Numbers upper{};
  Numbers unit{};

  [[nodiscard]] std::size_t size() const { return lower.size(); }
  void add(double low, double high);
  /// The most by which a number misses a limit, over the larger of that limit and its unit.
  [[nodiscard]] double violation(const double* numbers) const;
};

struct Problem {
  std::string name;
  Kind kind;
  Model model;  ///< row 0 is f, and the constraints follow
  Numbers start;
  Limits variables;
  Limits rows;
  std::optional<double> least;  ///< the global minimum, if it is known

  /// How far f lies above a reference, over the larger of that reference and the unit of f.
  [[nodiscard]] double gap(double f, double reference) const;
};

/// The published problems, and then the random ones, of at most so many variables.
std::vector<Problem> problems(Half half,
                              std::size_t most = std::numeric_limits<std::size_t>::max());

/// A problem at one point after another. It keeps the last, so f and the constraints share it.
class Evaluations {
 public:
  explicit Evaluations(const Problem& source);

  /// Evaluates the problem, unless x is the point that it has.
  void move_to(const double* x);

  [[nodiscard]] double violation() const { return history_.back().violation; }
  [[nodiscard]] std::size_t count() const { return history_.size(); }
  /// How many it took until one was feasible and as low as the last, within the accuracy.
  [[nodiscard]] std::size_t count_to_reach_last() const;

  const Problem& problem;
  Numbers values;
  Numbers slopes;

 private:
  struct Record {
    double f;
    double violation;
  };

  Numbers x_;
  std::vector<Record> history_;
};

/// Whether x is feasible and has the known least f. For a problem that may have other local minima,
/// or whose least f is unknown, `is_local_minimum` decides the rest.
bool is_solution(const Problem& problem, const Numbers& x);

/// Whether x is feasible, and no feasible point nearby is lower by more than the accuracy. It looks
/// along the steps that exist if x fails the KKT conditions of first or of second order.
bool is_local_minimum(const Problem& problem, const Numbers& x);

/// Whether x is infeasible, and no point nearby comes closer to all the limits that it misses
/// without missing another. The least violation has this property in any norm and any units.
bool is_locally_infeasible(const Problem& problem, const Numbers& x);

}  // namespace constrained
