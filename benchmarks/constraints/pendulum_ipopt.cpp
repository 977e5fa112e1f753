#include "ipopt.hpp"
#include "pendulum.hpp"

namespace pendulum {
namespace {

class PendulumProgram : public Program {
 public:
  explicit PendulumProgram(int steps) : horizon{steps} {
    for (int j = 0; j < 3 * steps; ++j) variables.add(-Horizon::bound(j), Horizon::bound(j));
    for (int i = 0; i < 2 * steps; ++i) constraints.add(0, 0);
    point.resize(variables.size());
  }

  bool get_nlp_info(Index& n, Index& m, Index& jacobian_count, Index& hessian_count,
                    IndexStyleEnum& style) override {
    n = hessian_count = 3 * horizon.steps;
    m = 2 * horizon.steps;
    jacobian_count = horizon.jacobian_size();
    style = C_STYLE;
    return true;
  }

  bool eval_f(Index /*n*/, const double* x, bool /*new_x*/, double& f) override {
    ++evaluations;
    f = horizon.cost(x);
    return true;
  }

  bool eval_grad_f(Index /*n*/, const double* x, bool /*new_x*/, double* g) override {
    horizon.gradient(x, g);
    return true;
  }

  bool eval_g(Index /*n*/, const double* x, bool /*new_x*/, Index /*m*/, double* c) override {
    horizon.defects(x, c);
    return true;
  }

  bool eval_jac_g(Index /*n*/, const double* x, bool /*new_x*/, Index /*m*/, Index /*count*/,
                  Index* rows, Index* columns, double* values) override {
    if (values == nullptr) {
      horizon.jacobian(point.data(), [&](int i, int j, double) { *rows++ = i, *columns++ = j; });
    } else {
      horizon.jacobian(x, [&](int, int, double slope) { *values++ = slope; });
    }
    return true;
  }

  bool eval_h(Index n, const double* x, bool /*new_x*/, double factor, Index m,
              const double* lambda, bool /*new_lambda*/, Index /*count*/, Index* rows,
              Index* columns, double* values) override {
    if (values == nullptr) {
      for (Index j = 0; j < n; ++j) rows[j] = columns[j] = j;
      return true;
    }
    for (Index j = 0; j < n; ++j) values[j] = 2 * factor * horizon.weight(j);
    for (Index i = 3, j = 1; i < m; i += 2, j += 3) {
      values[j] += lambda[i] * horizon.h() * gravity * std::sin(x[j]);
    }
    return true;
  }

  Horizon horizon;
  long evaluations = 0;
};

}  // namespace

Controller ipopt_controller(int steps, double barrier) {
  return [program = Ipopt::SmartPtr<PendulumProgram>(new PendulumProgram(steps)),
          ipopt = make_ipopt(), barrier](State now) {
    program->horizon.now = now;
    program->evaluations = 0;
    const Ipopt::SmartPtr<Ipopt::TNLP> problem = GetRawPtr(program);
    const bool is_warm = !program->multipliers.empty();
    const auto status = is_warm ? ipopt->ReOptimizeTNLP(problem) : ipopt->OptimizeTNLP(problem);
    if (status != Ipopt::Solve_Succeeded) throw std::runtime_error("Ipopt failed on the pendulum");
    if (!is_warm) {
      ipopt->Options()->SetStringValue("warm_start_init_point", "yes");
      ipopt->Options()->SetNumericValue("mu_init", barrier);
      ipopt->Options()->SetNumericValue("warm_start_bound_push", barrier);
      ipopt->Options()->SetNumericValue("warm_start_mult_bound_push", barrier);
    }
    const Plan plan = plan_of(program->horizon, program->point.data(), program->evaluations);
    for (constrained::Numbers* each : {&program->point, &program->lower_multipliers,
                                       &program->upper_multipliers, &program->multipliers}) {
      shift(each->data(), each->data() + each->size());
    }
    return plan;
  };
}

}  // namespace pendulum
