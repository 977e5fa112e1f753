// With d = (x - answer) / unit, the residuals are u + cubic u³ + r*, where u = A w. The vector w is
// d, except that its last entry gains bend d₀². The sum of squares is strictly convex in w, and no
// bound or constraint involves the last variable, so the feasible set is convex in w too. r* is
// chosen to meet the KKT conditions at d = 0.

#include "contract/planted.hpp"

#include <cmath>
#include <memory>
#include <type_traits>

namespace contract {

namespace {

template <class V>
class Model {
  using T = typename V::Scalar;
  static constexpr bool is_float = std::is_same_v<T, float>;

  /// The units span the square of this.
  static constexpr double largest_unit = is_float ? 1e1 : 1e3;
  /// It takes about a third of the digits.
  static constexpr double offset = is_float ? 1e2 : 1e6;
  /// The residuals beyond one for each variable.
  static constexpr Index extra_rows = 3;
  /// The model at the answer. It is rounded before the data is subtracted.
  static constexpr double model_level = 3;
  /// The variables below this are the first on a bound, and one for each active constraint.
  static constexpr Index reserved = 3;
  /// Of the inequality, which is a ball.
  static constexpr double ball_curvature = 0.25;

 public:
  explicit Model(const Recipe& recipe) : recipe_(recipe), random_(recipe.seed) {
    size_ =
        V::SizeAtCompileTime > 0 ? Index{V::SizeAtCompileTime} : reserved + 1 + random_.below(4);
    if (recipe.family != Family::linear) cubic_ = static_cast<T>(random_.between(0.02, 0.05));
    if (recipe.family == Family::valley) bend_ = static_cast<T>(random_.between(1, 2));
    if (is(Condition::offset_f)) constant_ = static_cast<T>(std::sqrt(offset));
    level_ = static_cast<T>(model_level + (is(Condition::offset_data) ? offset : 0));
    place_variables();
    VectorXd gradient = VectorXd::Zero(size_);
    if (recipe.is_bounded) plant_bounds(gradient);
    if (recipe.is_constrained) plant_constraints(gradient);
    plant_data(gradient);
    problem_.resolution = resolution();
  }

  [[nodiscard]] static Planted<V> planted(const Recipe& recipe) {
    const auto model = std::make_shared<const Model>(recipe);
    Problem<V> problem = model->problem_;
    problem.terms = [model](const auto& x) { return model->residuals(x); };
    problem.terms.jacobian = [model](const V& x) { return model->residual_jacobian(x); };
    problem.constraints = [model](const auto& x) { return model->constraints(x); };
    problem.constraints.jacobian = [model](const V& x) { return model->constraint_jacobian(x); };
    return {problem, model->answer_, model->unit_};
  }

 private:
  [[nodiscard]] bool is(Condition condition) const { return recipe_.condition == condition; }
  double either_sign(double low, double high) {
    const double size = random_.between(low, high);
    return random_.below(2) == 0 ? size : -size;
  }

  void place_variables() {
    answer_ = unit_ = problem_.start = V::Ones(size_);
    for (Index i = 0; i < size_; ++i) {
      if (is(Condition::mixed_units)) {
        unit_[i] = static_cast<T>(std::pow(largest_unit, static_cast<double>((i % 3) - 1)));
      }
      const double shift = is(Condition::offset_x) && i % 2 == 0 ? offset : 0;
      answer_[i] = unit_[i] * static_cast<T>(shift + either_sign(1, 2));
      problem_.start[i] = answer_[i] + (unit_[i] * static_cast<T>(either_sign(0.5, 1)));
    }
  }

  /// The start may lie outside these bounds.
  void plant_bounds(VectorXd& gradient) {
    problem_.is_bounded = true;
    problem_.lower = answer_ - (T(0.75) * unit_);
    problem_.upper = answer_ + (T(0.75) * unit_);
    problem_.upper[size_ - 1] = static_cast<T>(support::infinity());
    problem_.lower[size_ - 1] = -problem_.upper[size_ - 1];
    for (Index i = 0; i < size_ - 1; i += reserved) {
      gradient[i] = either_sign(0.5, 1);
      (gradient[i] > 0 ? problem_.lower : problem_.upper)[i] = answer_[i];
    }
  }

  /// An equality, an active inequality and an inactive one.
  void plant_constraints(VectorXd& gradient) {
    MatrixXd normals = 0.25 * random_.filled<MatrixXd>(3, size_);
    normals(0, 1) = normals(1, 2) = 1;
    normals.col(size_ - 1).setZero();
    normals_ = normals.cast<T>();
    const double equality_multiplier = either_sign(0.5, 1);
    const double inequality_multiplier = -random_.between(0.5, 1);
    for (Index j = 0; j < size_; ++j) {
      gradient[j] +=
          (equality_multiplier * normals(0, j)) + (inequality_multiplier * normals(1, j));
    }
    problem_.constraint_lower = Eigen::Vector3d(0, -support::infinity(), -1);
    problem_.constraint_upper = Eigen::Vector3d(0, 0, support::infinity());
  }

  /// A is the identity over random rows, so 2 Aᵀr* = gradient determines the first entries of r*.
  void plant_data(const VectorXd& gradient) {
    MatrixXd a = 0.5 * random_.filled<MatrixXd>(size_ + extra_rows, size_);
    a.topRows(size_).setIdentity();
    VectorXd r = 0.5 * random_.filled<VectorXd>(a.rows());
    for (Index j = 0; j < size_; ++j) {
      r[j] = gradient[j] / 2;
      for (Index i = size_; i < a.rows(); ++i) r[j] -= a(i, j) * r[i];
    }
    a_ = a.cast<T>();
    data_ = (static_cast<double>(level_) - r.array()).cast<T>();
  }

  [[nodiscard]] double resolution() const {
    const double own = support::rounding<T> * static_cast<double>(level_);
    if (is(Condition::rounded_to_float)) return own + (support::rounding<float> / 4 * model_level);
    return is(Condition::rounded_to_8_digits) ? own + 1e-7 : own;
  }

  /// It changes the value, and leaves the derivatives exact.
  template <class S>
  [[nodiscard]] S rounded(const S& model) const {
    const auto exact = static_cast<double>(descent::value_of(model));
    double coarse = exact;
    if (is(Condition::rounded_to_float)) coarse = static_cast<float>(exact);
    // Seven decimals are 8 digits of a number near model_level.
    if (is(Condition::rounded_to_8_digits)) coarse = std::round(exact * 1e7) / 1e7;
    return model + static_cast<T>(coarse - exact);
  }

  template <class X, class S = typename X::Scalar>
  [[nodiscard]] Eigen::VectorX<S> displacement(const X& x) const {
    Eigen::VectorX<S> d(size_);
    for (Index j = 0; j < size_; ++j) d[j] = (x[j] - answer_[j]) / unit_[j];
    return d;
  }

  template <class S>
  [[nodiscard]] static S row_times(const Eigen::MatrixX<T>& m, Index i,
                                   const Eigen::VectorX<S>& d) {
    S total = 0;
    for (Index j = 0; j < d.size(); ++j) total += m(i, j) * d[j];
    return total;
  }

  template <class X, class S = typename X::Scalar>
  [[nodiscard]] Eigen::VectorX<S> bent(const X& x) const {
    Eigen::VectorX<S> w = displacement(x);
    w[size_ - 1] += bend_ * w[0] * w[0];
    return w;
  }

  template <class X, class S = typename X::Scalar>
  [[nodiscard]] Eigen::VectorX<S> residuals(const X& x) const {
    const Eigen::VectorX<S> w = bent(x);
    Eigen::VectorX<S> r(a_.rows() + 1);
    for (Index i = 0; i < a_.rows(); ++i) {
      const S u = row_times(a_, i, w);
      r[i] = rounded<S>(level_ + (u + (cubic_ * u * u * u))) - data_[i];
    }
    r[a_.rows()] = constant_;
    return r;
  }

  [[nodiscard]] Eigen::MatrixX<T> residual_jacobian(const V& x) const {
    const Eigen::VectorX<T> w = bent(x);
    Eigen::MatrixX<T> jacobian = Eigen::MatrixX<T>::Zero(a_.rows() + 1, size_);
    for (Index i = 0; i < a_.rows(); ++i) {
      const T u = row_times(a_, i, w);
      const T slope = 1 + (3 * cubic_ * u * u);
      for (Index j = 0; j < size_; ++j) jacobian(i, j) = slope * a_(i, j) / unit_[j];
      jacobian(i, 0) += slope * a_(i, size_ - 1) * 2 * bend_ * w[0] / unit_[0];
    }
    return jacobian;
  }

  template <class X, class S = typename X::Scalar>
  [[nodiscard]] Eigen::VectorX<S> constraints(const X& x) const {
    const Eigen::VectorX<S> d = displacement(x);
    Eigen::VectorX<S> c(normals_.rows());
    for (Index i = 0; i < c.size(); ++i) c[i] = row_times(normals_, i, d);
    for (Index j = 0; j < size_ - 1; ++j) c[1] += T(ball_curvature) * d[j] * d[j];
    return c;
  }

  [[nodiscard]] Eigen::MatrixX<T> constraint_jacobian(const V& x) const {
    const Eigen::VectorX<T> d = displacement(x);
    Eigen::MatrixX<T> jacobian = normals_;
    for (Index j = 0; j < size_ - 1; ++j) {
      jacobian(1, j) += 2 * T(ball_curvature) * d[j];
      for (Index i = 0; i < jacobian.rows(); ++i) jacobian(i, j) /= unit_[j];
    }
    return jacobian;
  }

  Recipe recipe_;
  support::Random random_;
  Index size_ = 0;
  T cubic_ = 0;
  T bend_ = 0;
  T constant_ = 0;
  T level_ = 0;
  V answer_;
  V unit_;
  Eigen::MatrixX<T> a_;
  Eigen::MatrixX<T> normals_;
  Eigen::VectorX<T> data_;
  Problem<V> problem_;
};

}  // namespace

template <class V>
Planted<V> plant(const Recipe& recipe) {
  return Model<V>::planted(recipe);
}

template Planted<VectorXd> plant(const Recipe&);
template Planted<Eigen::VectorXf> plant(const Recipe&);
template Planted<Eigen::Vector4d> plant(const Recipe&);

}  // namespace contract
