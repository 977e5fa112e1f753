// Ipopt on a problem of the corpus, with its exact sparse Jacobian and Hessian.

#include "ipopt.hpp"

#include <map>

#include "solver.hpp"

namespace {

using constrained::Entry;
using constrained::Numbers;

class CorpusProgram : public Program {
 public:
  explicit CorpusProgram(constrained::Evaluations& at) : at_(at), model_(at.problem.model) {
    const auto& problem = at.problem;
    point = problem.start;
    variables = problem.variables;
    for (std::size_t i = 1; i < problem.rows.size(); ++i) {
      constraints.add(problem.rows.lower[i], problem.rows.upper[i]);
    }
    gradient_count_ = std::ranges::count(model_.pattern(), 0U, &Entry::row);
    std::map<std::pair<std::size_t, std::size_t>, std::size_t> places;
    model_.hessian(point.data(), at.values.data(), [&](Entry entry, double /*term*/) {
      const auto [place, is_new] = places.try_emplace({entry.row, entry.column}, places.size());
      if (is_new) hessian_pattern_.push_back(entry);
      place_of_term_.push_back(place->second);
    });
  }

  bool get_nlp_info(Index& n, Index& m, Index& jacobian_count, Index& hessian_count,
                    IndexStyleEnum& style) override {
    n = static_cast<Index>(variables.size());
    m = static_cast<Index>(constraints.size());
    jacobian_count = static_cast<Index>(std::ssize(at_.slopes) - gradient_count_);
    hessian_count = static_cast<Index>(hessian_pattern_.size());
    style = C_STYLE;
    return true;
  }

  bool eval_f(Index /*n*/, const double* x, bool /*new_x*/, double& f) override {
    at_.move_to(x);
    f = at_.values[0];
    return true;
  }

  bool eval_grad_f(Index n, const double* x, bool /*new_x*/, double* g) override {
    at_.move_to(x);
    std::fill_n(g, n, 0);
    const Entry* pattern = model_.pattern().data();
    for (std::ptrdiff_t k = 0; k < gradient_count_; ++k)
      g[pattern[k].column] = at_.slopes.data()[k];
    return true;
  }

  bool eval_g(Index /*n*/, const double* x, bool /*new_x*/, Index m, double* c) override {
    at_.move_to(x);
    std::copy_n(at_.values.begin() + 1, m, c);
    return true;
  }

  bool eval_jac_g(Index /*n*/, const double* x, bool /*new_x*/, Index /*m*/, Index count,
                  Index* rows, Index* columns, double* values) override {
    if (values == nullptr) {
      write_pattern(model_.pattern().data() + gradient_count_, count, 1, rows, columns);
    } else {
      at_.move_to(x);
      std::copy_n(at_.slopes.begin() + gradient_count_, count, values);
    }
    return true;
  }

  bool eval_h(Index /*n*/, const double* x, bool /*new_x*/, double factor, Index m,
              const double* lambda, bool /*new_lambda*/, Index count, Index* rows, Index* columns,
              double* values) override {
    if (values == nullptr) {
      write_pattern(hessian_pattern_.data(), count, 0, rows, columns);
      return true;
    }
    Numbers weights{factor};
    weights.insert(weights.end(), lambda, lambda + m);
    std::fill_n(values, count, 0);
    auto place = place_of_term_.begin();
    model_.hessian(x, weights.data(), [&](Entry, double term) { values[*place++] += term; });
    return true;
  }

 private:
  static void write_pattern(const Entry* entries, Index count, Index first_row, Index* rows,
                            Index* columns) {
    for (Index k = 0; k < count; ++k) {
      rows[k] = static_cast<Index>(entries[k].row) - first_row;
      columns[k] = static_cast<Index>(entries[k].column);
    }
  }

  constrained::Evaluations& at_;
  const constrained::Model& model_;
  std::ptrdiff_t gradient_count_;
  std::vector<Entry> hessian_pattern_;
  std::vector<std::size_t> place_of_term_;
};

const char* run(constrained::Evaluations* at, double* x, double most_seconds, bool is_tight) {
  const Ipopt::SmartPtr<Program> program = new CorpusProgram(*at);
  const auto ipopt = make_ipopt();
  ipopt->Options()->SetNumericValue("max_cpu_time", most_seconds);
  // Otherwise it passes a NaN in a derivative on to MUMPS, which may crash.
  ipopt->Options()->SetStringValue("check_derivatives_for_naninf", "yes");
  if (is_tight) {
    ipopt->Options()->SetNumericValue("tol", 1e-10);
    ipopt->Options()->SetNumericValue("bound_relax_factor", 1e-12);
  }
  const auto status = ipopt->OptimizeTNLP(program);
  std::ranges::copy(program->point, x);
  switch (status) {
    case Ipopt::Solve_Succeeded:
    case Ipopt::Solved_To_Acceptable_Level:
    case Ipopt::Feasible_Point_Found:
      return "converged";
    case Ipopt::Infeasible_Problem_Detected:
      return "infeasible";
    case Ipopt::Maximum_CpuTime_Exceeded:
      return "time_limit";
    default:
      return "failed";
  }
}

}  // namespace

const char* solve(constrained::Evaluations* at, double* x, double most_seconds) {
  return run(at, x, most_seconds, false);
}

/// At its defaults, Ipopt misses the accuracy asked for where f or a constraint has small units.
extern "C" const char* solve_tightly(constrained::Evaluations* at, double* x, double most_seconds) {
  return run(at, x, most_seconds, true);
}
