// Seeded random problems. Most have a planted answer: a point and multipliers are drawn first, and
// the data follow from the KKT conditions.

#include <algorithm>
#include <array>
#include <map>
#include <numbers>
#include <utility>

#include "constrained/statement.hpp"

namespace constrained {
namespace {

using std::size_t;
using std::numbers::pi;

double real(size_t count) { return static_cast<double>(count); }

/// A formula, and its value at the planted point.
struct Planted {
  Term term = 0;
  double value = 0;

  void add(double weight, const Planted& other) {
    term += weight * other.term;
    value += weight * other.value;
  }
  [[nodiscard]] Term change() const { return term - value; }
};

using Point = std::vector<Planted>;

/// Takes all variables, with a random start and answer.
Point free_point(Statement& s, Random& random) {
  Point x;
  for (const Term variable : s.variables(random.numbers(s.x.size(), -2, 2))) {
    x.push_back({variable, random.between(-2, 2)});
  }
  return x;
}

/// Row i of `count` of a random matrix. A large one has five entries near its diagonal.
Planted linear_form(const Point& x, size_t i, size_t count, Random& random, double lowest = -1) {
  const size_t n = x.size();
  Planted form;
  for (size_t k = 0; k < (n <= most_dense ? n : 5); ++k) {
    const size_t j = n <= most_dense ? k : ((i * n / count) + (4 * k) + random.below(4)) % n;
    form.add(random.between(lowest, 1), x[j]);
  }
  return form;
}

/// A convex quadratic that is 0 at the planted point, with weights from 0.01 to 1.
Term bowl(const Point& x, Random& random) {
  Term total = 0;
  for (size_t j = 0; j < x.size(); ++j) {
    total += random.spread(1e-2, 1) * square(x[j].change());
    if (j % 2 == 1) total += square(linear_form(x, j, x.size(), random).change());
  }
  return total;
}

enum class Shape : std::uint8_t { linear, quadratic, convex, nonconvex };

/// f is a bowl plus multiples of the active constraints, so no feasible point is lower than the
/// planted one. A degenerate program has more active constraints, and half have the multiplier 0.
void program(Statement& s, Random& random, Shape shape, bool is_degenerate) {
  const size_t n = s.x.size();
  const Point x = free_point(s, random);
  const double active = (shape == Shape::linear ? 0.4 : 0.2) * (is_degenerate ? 1.5 : 1);
  Planted f;
  const auto slack_of = [&](const Planted& c, bool is_active) {
    if (!is_active) return random.spread(0.1, 5);
    if (!is_degenerate || random.chance(0.5)) f.add(random.spread(0.1, 3), c);
    return 0.0;
  };
  for (size_t j = 0; j < n; ++j) {
    s.bounds.lower[j] = x[j].value - slack_of(x[j], random.chance(active));
    s.bounds.upper[j] = x[j].value + random.spread(1, 10);
    s.start[j] = std::clamp(s.start[j], s.bounds.lower[j], s.bounds.upper[j]);
  }
  for (size_t i = 0; i < n; ++i) {
    Planted c = linear_form(x, i, n, random);
    const Term u = linear_form(x, i, n, random).change();
    if (shape == Shape::nonconvex) c.term += 0.5 * sin(u) + 0.2 * x[i].change() * u;
    const bool is_equality = i % 5 == 1;
    const double lower = c.value - slack_of(c, is_equality || random.chance(active));
    // The term is concave and at most 0, so the linear part alone is within the limit too.
    if (shape == Shape::convex && !is_equality) c.term += 1 - sqrt(1 + square(u));
    s.between(c.term, lower, is_equality ? lower : unlimited);
  }
  s.f = shape == Shape::linear ? f.term : f.term + bowl(x, random);
  s.least = f.value;
  s.kind = shape == Shape::nonconvex ? Kind::nonconvex : Kind::convex;
}

/// f is undefined beyond the constraints. Half of them are active, and hold a power of 1.5. The
/// others hold an entropy, which is least a little way inside.
void undefined(Statement& s, Random& random) {
  const Point x = free_point(s, random);
  for (size_t j = 0; j < x.size(); ++j) s.start[j] = x[j].value + random.between(0.1, 2);
  s.f = bowl(x, random);
  const size_t count = (x.size() / 2) + 1;
  for (size_t i = 0; i < count; ++i) {
    const Planted c = linear_form(x, i, count, random, 0);
    const double slack = i % 2 == 0 ? 0 : random.spread(1e-3, 1);
    const Term u = c.term - (c.value - slack);
    s.f += slack == 0 ? u * (random.between(0.5, 2) + sqrt(u)) : u * log(u / slack) - u + slack;
    s.at_least(c.term, c.value - slack);
  }
  s.least = 0;
  s.kind = Kind::convex;
}

/// The convex sequence nearest to some data. The answer has three straight pieces.
void convex_sequence(Statement& s, Random& random) {
  const size_t n = s.x.size();
  const size_t piece = n / 3;
  const Terms x = s.variables(Numbers(n, 0));
  const Numbers height = random.numbers(4, 0.01, 0.05);
  const auto multiplier = [&](size_t i) {  // of the second difference around i
    if (i >= 3 * piece || i + 1 >= n) return 0.0;
    return height[i / piece] * std::pow(real(piece) * std::sin(pi * real(i) / real(piece)), 2);
  };
  double answer = 0;
  double slope = -3;
  double least = 0;
  for (size_t i = 0; i < n; ++i) {
    const double miss = (i > 0 ? multiplier(i - 1) : 0) - (2 * multiplier(i)) + multiplier(i + 1);
    s.f += square(x[i] - (answer - miss));
    least += miss * miss;
    if (i >= 2) s.at_least(x[i] - 2 * x[i - 1] + x[i - 2], 0);
    if (i % piece == 0) slope += random.between(1, 3);
    answer += slope / real(n);
  }
  s.kind = Kind::convex;
  s.least = least;
}

/// The least t with |error| ≤ t at each of the samples.
void minimax(Statement& s, const Terms& errors) {
  s.f = s.variable(0);
  for (const Term error : errors) {
    s.at_most(error - s.f, 0);
    s.at_least(error + s.f, 0);
  }
}

/// The data are a polynomial plus the next one of Chebyshev, which is then the error.
void minimax_polynomial(Statement& s, Random& random) {
  const size_t n = s.x.size() - 1;
  const Terms x = s.variables(Numbers(n, 0));
  const Numbers answer = random.numbers(n, -2, 2);
  const double least = random.spread(0.01, 1);
  Terms errors;
  for (size_t k = 0; k <= 8 * n; ++k) {
    const double angle = pi * real(k) / real(8 * n);
    Planted sum;
    for (size_t j = 0; j < n; ++j) sum.add(std::pow(std::cos(angle), real(j)), {x[j], answer[j]});
    errors.push_back(sum.term - (sum.value + (least * std::cos(real(n) * angle))));
  }
  minimax(s, errors);
  s.kind = Kind::convex;
  s.least = least;
}

/// A sum of exponentials, with an error that alternates too often for another sum to lower it.
void minimax_exponentials(Statement& s, Random& random) {
  const size_t n = s.x.size() / 2;
  Point sizes;
  Point rates;
  for (size_t j = 0; j < n; ++j) {
    const double rate = std::pow(4, real(j)) * random.between(0.5, 1);
    sizes.push_back({s.variable(1), random.between(1, 3)});
    rates.push_back({s.variable(rate * random.spread(0.5, 2), 0), rate});
  }
  const double least = random.spread(0.003, 0.03);
  Terms errors;
  for (size_t k = 0; k <= 10 * n; ++k) {
    const double time = 3 * std::pow(real(k) / real(10 * n), 2);
    Planted sum{0, least * std::cos(pi * real(k) / 5)};
    for (size_t j = 0; j < n; ++j) {
      sum.add(1, {sizes[j].term * exp(-time * rates[j].term),
                  sizes[j].value * std::exp(-time * rates[j].value)});
    }
    errors.push_back(sum.change());
  }
  minimax(s, errors);
  s.least = least;
}

/// The smallest ball around some points. Its centre lies in the hull of the first n / 2 + 2.
void enclosing_ball(Statement& s, Random& random) {
  const size_t n = s.x.size() - 1;
  const Terms x = s.variables(Numbers(n, 0));
  const Numbers centre = random.numbers(n, -3, 3);
  s.f = s.variable(0);
  const double least = random.spread(1, 10);
  const size_t last_on_sphere = (n / 2) + 1;
  Numbers opposite(n, 0);
  for (size_t k = 0; k < 4 * n; ++k) {
    const Numbers direction = k == last_on_sphere ? opposite : random.numbers(n, -1, 1);
    double norm = 0;
    for (const double entry : direction) norm = std::hypot(norm, entry);
    const double radius = std::sqrt(least) * (k <= last_on_sphere ? 1 : random.between(0.5, 1));
    Term distance = 0;
    for (size_t j = 0; j < n; ++j) {
      distance += square(x[j] - (centre[j] + (radius * direction[j] / norm)));
      opposite[j] -= direction[j];
    }
    s.at_most(distance - s.f, 0);
  }
  s.kind = Kind::convex;
  s.least = least;
}

enum class Mandate : std::uint8_t {
  mean_variance,  ///< the variance less the return, without short positions
  risk_limit,     ///< the most return within a variance
  leverage,       ///< a long and a short variable for each asset, and a limit on their sum
  exposures,      ///< as the first, with a variable for each factor, so that the Hessian is sparse
};

constexpr size_t factors = 5;

/// The variance from the factors and from each asset's own risk. Adds its gradient to `returns`.
Planted risk(Statement& s, Random& random, const Point& x, Mandate mandate, Numbers& returns) {
  const size_t n = x.size();
  Planted variance;
  for (size_t j = 0; j < n; ++j) {
    const double own = random.spread(1, 30);
    variance.add(own, {square(x[j].term), x[j].value * x[j].value});
    returns[j] += 2 * own * x[j].value;
  }
  for (size_t k = 0; k < factors; ++k) {
    const Numbers loadings = random.numbers(n, k == 0 ? 0.5 : -1, 1.5);
    Planted exposure;
    for (size_t j = 0; j < n; ++j) exposure.add(loadings[j], x[j]);
    for (size_t j = 0; j < n; ++j) returns[j] += 2 * exposure.value * loadings[j];
    if (mandate == Mandate::exposures) {
      const Term variable = s.variable(0);
      s.equal_to(std::exchange(exposure.term, variable) - variable, 0);
    }
    variance.add(1, {square(exposure.term), exposure.value * exposure.value});
  }
  return variance;
}

/// A third of the assets are held.
void portfolio(Statement& s, Random& random, Mandate mandate) {
  const bool has_shorts = mandate == Mandate::leverage;
  const size_t n =
      has_shorts ? s.x.size() / 2 : s.x.size() - (mandate == Mandate::exposures ? factors : 0);
  Point x;
  Planted budget;
  Planted gross;
  Numbers returns;
  for (size_t j = 0; j < n; ++j) {
    const double held = j % 3 == 0 ? random.between(1, 5) / real(n) : 0;
    const double side = has_shorts && j % 9 == 3 ? -1 : 1;
    const Term bought = s.variable(1 / real(n), 0);
    const Term sold = has_shorts ? s.variable(0, 0) : 0;
    x.push_back({bought - sold, side * held});
    budget.add(1, x[j]);
    gross.add(1, {bought + sold, held});
    returns.push_back(2 + (held > 0 ? side : random.between(-0.9, 0.9)));
  }
  const Planted variance = risk(s, random, x, mandate, returns);
  Planted f = mandate == Mandate::risk_limit ? Planted{} : variance;
  for (size_t j = 0; j < n; ++j) f.add(-returns[j], x[j]);
  s.equal_to(budget.term, budget.value);
  if (mandate == Mandate::risk_limit) s.at_most(variance.term, variance.value);
  if (has_shorts) s.at_most(gross.term, gross.value);
  s.f = f.term;
  s.least = f.value;
  s.kind = Kind::convex;
}

/// Points in the unit square, with the largest least squared distance.
void points_in_square(Statement& s, Random& random) {
  const size_t n = s.x.size() / 2;
  const Terms x = s.variables(random.numbers(n, 0, 1), 0, 1);
  const Terms y = s.variables(random.numbers(n, 0, 1), 0, 1);
  s.f = -s.variable(0);
  for (size_t i = 0; i < n; ++i) {
    for (size_t j = 0; j < i; ++j) s.at_least(square(x[i] - x[j]) + square(y[i] - y[j]) + s.f, 0);
  }
  const std::map<size_t, double> known{{5, 1.0 / 2}, {6, 13.0 / 36}, {9, 1.0 / 4}, {16, 1.0 / 9}};
  if (known.contains(n)) s.least = -known.at(n);
}

/// Discs of several radii, in the smallest circle.
void discs_in_circle(Statement& s, Random& random) {
  const size_t n = s.x.size() / 2;
  const double width = std::sqrt(real(n));
  const Terms x = s.variables(random.numbers(n, -width, width));
  const Terms y = s.variables(random.numbers(n, -width, width));
  const Numbers radii = random.numbers(n, 0.5, 1);
  s.f = s.variable(2 * width, 1);
  for (size_t i = 0; i < n; ++i) {
    s.at_least(square(s.f - radii[i]) - square(x[i]) - square(y[i]), 0);
    for (size_t j = 0; j < i; ++j) {
      s.at_least(square(x[i] - x[j]) + square(y[i] - y[j]), std::pow(radii[i] + radii[j], 2));
    }
  }
}

/// Thomson's problem. The octahedron and the icosahedron are answers.
void charges_on_sphere(Statement& s, Random& random) {
  const size_t n = s.x.size() / 3;
  const Terms x = s.variables(random.numbers(3 * n, -1, 1));
  for (size_t i = 0; i < 3 * n; i += 3) {
    s.equal_to(square(x[i]) + square(x[i + 1]) + square(x[i + 2]), 1);
    for (size_t j = 0; j < i; j += 3) {
      s.f +=
          1 / sqrt(square(x[i] - x[j]) + square(x[i + 1] - x[j + 1]) + square(x[i + 2] - x[j + 2]));
    }
  }
  const double edge = 1 / std::sin(2 * pi / 5);
  if (n == 6) s.least = (12 / std::numbers::sqrt2) + 1.5;
  if (n == 12) s.least = (30 / edge) + (30 / (edge * std::numbers::phi)) + 3;
}

/// The lightest truss on a grid of `columns` by `rows` joints whose bars are at their yield stress.
/// Its loads come from pulling horizontal bars and pushing vertical ones. The displacement (x, -y)
/// strains those by ±1 and no bar by more, so by duality no truss is lighter. There are no
/// supports, so three equations are redundant.
void plastic_truss(Statement& s, Random& random, size_t columns, size_t rows) {
  Point balance(2 * columns * rows);
  double least = 0;
  const auto add_bar = [&](size_t from, size_t to, double dx, double dy) {
    const double length = std::hypot(dx, dy);
    const Term tension = s.variable(1, 0);
    const Term compression = s.variable(1, 0);
    const double size = random.chance(0.4) ? random.between(0.5, 2) : 0;
    const Planted force{tension - compression, size * ((dx * dx) - (dy * dy))};
    s.f += length * (tension + compression);
    least += std::abs(force.value);
    for (const auto& [axis, part] : {std::pair{0U, dx}, std::pair{1U, dy}}) {
      if (part == 0) continue;
      balance[(2 * to) + axis].add(part / length, force);
      balance[(2 * from) + axis].add(-part / length, force);
    }
  };
  for (size_t k = 0; k < columns * rows; ++k) {
    const bool has_above = (k + 1) % rows != 0;
    if (has_above) add_bar(k, k + 1, 0, 1);
    if (k + rows >= columns * rows) continue;
    add_bar(k, k + rows, 1, 0);
    if (has_above) add_bar(k, k + rows + 1, 1, 1);
    if (k % rows != 0) add_bar(k, k + rows - 1, 1, -1);
  }
  for (const Planted& sum : balance) s.equal_to(sum.term, sum.value);
  s.kind = Kind::convex;
  s.least = least;
}

/// The lightest elastic cantilever within a compliance, in its areas and displacements. Each joint
/// hangs on the two before it, so the loads fix the forces, and the best areas are their sizes.
void elastic_truss(Statement& s, Random& random) {
  const size_t joints = (s.x.size() / 4) + 2;
  Numbers place;
  Terms moved(4, 0);
  for (size_t k = 0; k < joints; ++k) {
    place.push_back((0.5 * real(k)) + random.between(-0.1, 0.1));
    place.push_back(real(k % 2) + random.between(-0.1, 0.1));
  }
  while (moved.size() < place.size()) moved.push_back(s.variable(0));
  Point balance(place.size());
  double least = 0;
  for (size_t to = 4; to < place.size(); to += 2) {
    for (const size_t from : {to - 2, to - 4}) {
      const std::array along{place[to] - place[from], place[to + 1] - place[from + 1]};
      const double length = std::hypot(along[0], along[1]);
      const Term area = s.variable(1, 0.01);
      const Term strain =
          (along[0] * (moved[to] - moved[from]) + along[1] * (moved[to + 1] - moved[from + 1])) /
          (length * length);
      const double size = random.between(0.5, 2);
      const Planted force{area * strain, random.sign() * size};
      s.f += length * area;
      least += length * size;
      for (const size_t axis : {0U, 1U}) {
        balance[to + axis].add(along[axis] / length, force);
        balance[from + axis].add(-along[axis] / length, force);
      }
    }
  }
  Term compliance = 0;
  for (size_t i = 4; i < place.size(); ++i) {
    s.equal_to(balance[i].term, balance[i].value);
    compliance += balance[i].value * moved[i];
  }
  s.at_most(compliance, least);
  s.least = least;
}

/// Rigid links with weights at their joints. The horizontal tension is the same in all, which gives
/// their slopes, and so the place of the far end.
void hanging_chain(Statement& s, Random& random) {
  const size_t joints = s.x.size() / 2;
  const double length = 1 / real(joints + 1);
  const Numbers weights = random.numbers(joints, 5 * length, 15 * length);
  const double tension = random.between(2, 5);
  double shear = -random.between(3, 7);
  Numbers x{0};
  Numbers y{0};
  for (size_t k = 0; k <= joints; ++k) {
    x.push_back(x.back() + (length * tension / std::hypot(tension, shear)));
    y.push_back(y.back() + (length * shear / std::hypot(tension, shear)));
    if (k < joints) shear += weights[k];
  }
  Planted energy;
  std::array<Term, 2> last{0, 0};
  for (size_t k = 1; k <= joints + 1; ++k) {
    const double t = real(k) * length;
    std::array<Term, 2> next{x.back(), y.back()};
    if (k <= joints) {
      next = {s.variable(t * x.back()), s.variable((t * y.back()) - (0.5 * t * (1 - t)))};
      energy.add(weights[k - 1], {next[1], y[k]});
    }
    s.equal_to((square(next[0] - last[0]) + square(next[1] - last[1])) / (length * length), 1);
    last = next;
  }
  s.f = energy.term;
  s.least = energy.value;
}

struct Plant {
  std::function<Term(Term position, Term speed)> acceleration;  ///< to which the control adds
  double position;                                              ///< at rest, at the start
  double duration;
  double most_speed;
  double most_control;
};

/// Steers a plant to 0 under a quadratic cost, by the trapezoidal rule. Returns the last position.
Term steer(Statement& s, const Plant& plant) {
  const size_t steps = s.x.size() / 3;
  const double h = plant.duration / real(steps);
  Term position = plant.position;
  Term speed = 0;
  for (size_t k = 0; k < steps; ++k) {
    const Term u = s.variable(0, -plant.most_control, plant.most_control);
    const Term p = s.variable(plant.position);
    const Term v = s.variable(0, -plant.most_speed, plant.most_speed);
    const Term pull = (plant.acceleration(position, speed) + plant.acceleration(p, v)) / 2;
    s.equal_to(p - position - h * (speed + v) / 2, 0);
    s.equal_to(v - speed - h * (pull + u), 0);
    s.f += h * (10 * square(p) + square(v) + 0.1 * square(u));
    position = p;
    speed = v;
  }
  return position;
}

void pendulum(Statement& s, Random& random) {
  steer(s, {[](Term p, Term /*v*/) { return 4 * sin(p); }, random.between(0.6, 1.4), 2, 1.2, 5});
}

/// The motor is weaker than gravity.
void swing_up(Statement& s, Random& random) {
  steer(s, {[](Term p, Term /*v*/) { return 4 * sin(p); }, random.between(2.6, 3), 6, 6, 2.5});
}

void van_der_pol(Statement& s, Random& random) {
  const auto acceleration = [](Term p, Term v) { return (1 - square(p)) * v - p; };
  s.equal_to(steer(s, {acceleration, random.between(1, 2), 6, 0.8, 1.5}), 0);
}

/// A mass that must arrive in time. At full thrust it covers a distance of 2.
void cart(Statement& s, double distance) {
  s.equal_to(steer(s, {[](Term, Term) { return Term(0); }, distance, 2, 3, 1}), 0);
  s.kind = distance > 2 ? Kind::infeasible : Kind::convex;
}

/// Some linear inequalities, and one that contradicts the sum of three of them.
void contradiction(Statement& s, Random& random) {
  const Point x = free_point(s, random);
  Planted sum;
  for (size_t i = 0; i < x.size(); ++i) {
    const Planted c = linear_form(x, i, x.size(), random);
    s.at_least(c.term, c.value);
    if (i < 3) sum.add(random.between(0.5, 2), c);
  }
  s.at_most(sum.term, sum.value - random.spread(1e-2, 1));
  s.f = bowl(x, random);
  s.kind = Kind::infeasible;
}

/// Two unit balls that do not touch.
void distant_balls(Statement& s, Random& random) {
  const Point x = free_point(s, random);
  const double offset = (1 + random.spread(1e-2, 1)) / std::sqrt(real(x.size()));
  for (const double side : {-1, 1}) {
    Term distance = 0;
    for (const Planted& each : x) distance += square(each.change() - side * offset);
    s.at_most(distance, 1);
  }
  s.f = linear_form(x, 0, 1, random).term;
  s.kind = Kind::infeasible;
}

/// Gives each size of each family a name and a seed.
class Catalog {
 public:
  using Write = std::function<void(Statement&, Random&)>;
  using Sizes = std::vector<size_t>;

  explicit Catalog(Half half) : parity_(half == Half::tuning ? 0 : 1) {}

  void add(const std::string& family, const Write& write, const Sizes& plain,
           const Sizes& redundant = {}, const Sizes& scaled = {}) {
    for (const size_t n : plain) add(family, write, n, Variant::plain);
    for (const size_t n : redundant) add(family + "-redundant", write, n, Variant::redundant);
    for (const size_t n : scaled) add(family + "-scaled", write, n, Variant::scaled);
  }

  std::vector<Definition> all;

 private:
  void add(const std::string& family, const Write& write, size_t size, Variant variant) {
    const std::string name = family + "-" + std::to_string(size);
    unsigned hash = 0;  // so that a new problem leaves the others as they are
    for (const char letter : name) hash = (31 * hash) + static_cast<unsigned>(letter);
    all.push_back({name, size, write, variant, (2 * hash) + parity_});
  }

  unsigned parity_;
};

/// `family` with its last arguments bound.
template <class... Arguments>
Catalog::Write with(void (*family)(Statement&, Random&, Arguments...), Arguments... arguments) {
  return [=](Statement& s, Random& random) { family(s, random, arguments...); };
}

}  // namespace

std::vector<Definition> families(Half half) {
  Catalog c(half);
  c.add("lp", with(program, Shape::linear, false), {4, 15, 60, 2000}, {8, 30}, {6, 25, 300});
  c.add("lp-degenerate", with(program, Shape::linear, true), {5, 20, 400}, {10});
  c.add("qp", with(program, Shape::quadratic, false), {3, 12, 80, 5000}, {7, 300}, {5, 30, 1000});
  c.add("qp-degenerate", with(program, Shape::quadratic, true), {6, 25, 500}, {12}, {9});
  c.add("convex", with(program, Shape::convex, false), {4, 20, 1000}, {10}, {8});
  c.add("convex-degenerate", with(program, Shape::convex, true), {12});
  c.add("nonconvex", with(program, Shape::nonconvex, false), {3, 10, 40, 600}, {8}, {6, 20});
  c.add("nonconvex-degenerate", with(program, Shape::nonconvex, true), {12});
  c.add("undefined", undefined, {2, 6, 20});
  c.add("convex-sequence", convex_sequence, {20, 100, 600});
  c.add("minimax-polynomial", minimax_polynomial, {5, 11});
  c.add("minimax-exponentials", minimax_exponentials, {3, 5, 7});
  c.add("enclosing-ball", enclosing_ball, {4, 25}, {}, {10});
  c.add("portfolio", with(portfolio, Mandate::mean_variance), {10, 100, 500}, {}, {30});
  c.add("portfolio-risk", with(portfolio, Mandate::risk_limit), {12, 80});
  c.add("portfolio-leverage", with(portfolio, Mandate::leverage), {20, 100});
  c.add("portfolio-exposures", with(portfolio, Mandate::exposures), {3000});
  c.add("points-in-square", points_in_square, {11, 13, 19, 33});
  c.add("discs-in-circle", discs_in_circle, {9, 21, 51});
  c.add("charges-on-sphere", charges_on_sphere, {18, 36, 90});
  for (const auto& [columns, rows] : {std::pair<size_t, size_t>{3, 2}, {5, 3}, {30, 10}}) {
    const size_t bars = (4 * columns * rows) - (3 * (columns + rows)) + 2;
    c.add("plastic-truss", with(plastic_truss, columns, rows), {2 * bars});
  }
  c.add("elastic-truss", elastic_truss, {8, 32, 160}, {}, {16});
  c.add("hanging-chain", hanging_chain, {10, 60, 1000});
  c.add("pendulum", pendulum, {30, 450, 4998}, {45}, {60});
  c.add("swing-up", swing_up, {90, 900});
  c.add("van-der-pol", van_der_pol, {60, 1500});
  c.add("cart", [](Statement& s, Random& r) { cart(s, r.between(1.5, 1.95)); }, {30, 3000});
  c.add("infeasible-cart", [](Statement& s, Random& r) { cart(s, r.between(2.1, 3)); }, {30, 600});
  c.add("infeasible-linear", contradiction, {3, 20, 500}, {}, {8});
  c.add("infeasible-balls", distant_balls, {2, 15});
  return c.all;
}

}  // namespace constrained
