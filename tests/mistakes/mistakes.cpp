// Each branch is one mistake, and its comment is what the compiler's error must say.

#include <Eigen/Eigenvalues>
#include <Eigen/IterativeLinearSolvers>
#include <descent/constraints.hpp>
#include <descent/derivatives.hpp>
#include <descent/least_squares.hpp>
#include <descent/minimize.hpp>
#include <descent/optimizers.hpp>
#include <descent/sqp.hpp>
#include <descent/train.hpp>

using V = Eigen::VectorXd;

using Duals = Eigen::Matrix<descent::Dual<V>, 2, 2>;

double objective(const V& x, V& g);
double loss(const V& x, const descent::Batch& batch, V& g);

struct MutableVisitor {
  void operator()(const descent::Iterate<V>& at);
  void remember(descent::StateVisitor& keep);
};

struct MutableEpoch {
  void operator()(const descent::Iterate<V>& at);
  void on_epoch(descent::Epoch<V>& epoch);
};

void use([[maybe_unused]] descent::Adam<V>& adam, [[maybe_unused]] V& x) {
#if defined(OBJECTIVE_WITHOUT_GRADIENT)  // write the objective as double f
  descent::minimize(adam, [](const V& at) { return at.squaredNorm(); }, x);
#elif defined(OBJECTIVE_WITHOUT_VALUE)        // write the objective as double f
  descent::minimize(adam, [](const V& at, V& g) { g = at; }, x);
#elif defined(GRADIENT_BY_VALUE)              // must take g by reference
  descent::minimize(adam, [](const V& at, V g) { return (g = at).sum(); }, x);
#elif defined(GENERIC_GRADIENT_BY_VALUE)      // must take g by reference
  descent::minimize(adam, [](const auto& at, auto g) { return (g = at).sum(); }, x);
#elif defined(FORWARDED_X_GRADIENT_BY_VALUE)  // must take g by reference
  descent::minimize(adam, [](auto&& at, auto g) noexcept { return (g = at).sum(); }, x);
#elif defined(REF_X_GRADIENT_BY_VALUE)        // must take g by reference
  descent::minimize(adam, [](const Eigen::Ref<const V>& at, auto g) { return (g = at).sum(); }, x);
#elif defined(STD_VECTOR_X)                   // as Eigen::Map
  std::vector<double> numbers(3);
  adam.step(numbers, x);
#elif defined(STD_VECTOR_START)               // as Eigen::Map
  descent::minimize(adam, objective, std::vector<double>(3));
#elif defined(AUTODIFF_NOT_GENERIC)           // must be generic
  descent::minimize(adam, descent::autodiff([](const V& at) { return at.squaredNorm(); }), x);
#elif defined(AUTODIFF_RETURNS_VECTOR)        // must return one real number
  descent::minimize(adam, descent::autodiff([](const auto& at) { return at.eval(); }), x);
#elif defined(RESIDUALS_BY_VALUE)             // write the residuals as void f
  descent::least_squares([](const V&, V, Eigen::MatrixXd) {}, x);
#elif defined(RESIDUALS_ONE_NUMBER)           // a functor that returns a vector
  descent::least_squares(descent::autodiff([](const auto& at) { return at.sum(); }), x);
#elif defined(CONSTRAINT_WITHOUT_GRADIENT)    // write a constraint as
  const auto sum = [](const V& at) { return at.sum(); };
  descent::minimize(adam, descent::subject_to(objective, descent::constraint::at_most(sum, 1)), x);
#elif defined(LEAST_SQUARES_CONSTRAINED)      // but no other constraints
  descent::least_squares(descent::subject_to(objective), x, {.max_iterations = 9});
#elif defined(SQP_WITHOUT_CONSTRAINTS)        // without constraints use descent::LBFGS
  descent::minimize(descent::SQP<V>(), objective, x);
#elif defined(WEIGHT_DECAY_OF_RULE)           // For weight_decay, write as the second argument
  descent::AdamW<V> adamw({.learning_rate = 1e-3, .weight_decay = 0.01});
#elif defined(WEIGHT_DECAY_OF_STEP)           // there is no weight_decay
  descent::Momentum<V> momentum({.momentum = 0.8}, {.weight_decay = 0.01});
#elif defined(AUTODIFF_EIGENVECTORS)          // not their vectors
  static_cast<void>(Eigen::SelfAdjointEigenSolver<Duals>().eigenvectors());
#elif defined(AUTODIFF_JACOBI_ROTATION)       // cannot follow Schur forms
  Eigen::RealSchur<Duals>().compute(Duals());
#elif defined(AUTODIFF_ITERATIVE_SOLVER)      // cannot follow an iterative solver
  const Eigen::ConjugateGradient<Duals> solver;
#elif defined(AUTODIFF_INTO_PLAIN_MATRIX)     // plain numbers cannot hold it
  const Eigen::MatrixXd h = Eigen::MatrixX<Duals::Scalar>() * Eigen::MatrixXd();
#elif defined(AUTODIFF_INTO_PLAIN_SUM)        // plain numbers cannot hold it
  x[0] += Duals::Scalar();
#elif defined(AUTODIFF_INTO_PLAIN_ENTRIES)    // plain numbers cannot hold it
  x.array() += Duals::Scalar();
#elif defined(AUTODIFF_ADDED_TO_PLAIN)        // plain numbers cannot hold it
  x += Duals().col(0);
#elif defined(AUTODIFF_CAST_TO_PLAIN)         // plain numbers cannot hold it
  x = Duals().col(0).cast<double>();
#elif defined(AUTODIFF_MATRIX_EXPONENTIAL)    // for a function of each entry write
  static_cast<void>(Duals().exp().sum());
#elif defined(CONST_X)                        // x must be a variable
  adam.step(std::as_const(x), x);
#elif defined(TEMPORARY_X)                    // x must be a variable
  adam.step(V(x), x);
#elif defined(FLOAT_GRADIENT)                 // do not mix float and double
  adam.step(x, Eigen::VectorXf(3));
#elif defined(FLOAT_START)                    // do not mix float and double
  descent::minimize(adam, objective, Eigen::VectorXf(3));
#elif defined(FLOAT_OBJECTIVE)                // write the objective as double f
  descent::minimize(
      adam, [](const Eigen::VectorXf& at, Eigen::VectorXf& g) { return (g = at).sum(); }, x);
#elif defined(CALLBACK_TAKES_X)               // write a callback as
  descent::minimize(adam, objective, x, {}, [](const V&) {});
#elif defined(CALLBACK_RETURNS_BOOL)          // returning nothing or a descent::Control
  descent::minimize(adam, objective, x, {}, [](const auto& at) { return at.value < 1; });
#elif defined(REMEMBER_NOT_CALLABLE)          // write remember
  descent::train(adam, loss, x, 1, {}, MutableVisitor());
#elif defined(ON_EPOCH_NOT_CALLABLE)          // write on_epoch
  descent::train(adam, loss, x, 1, {}, MutableEpoch());
#endif
}
