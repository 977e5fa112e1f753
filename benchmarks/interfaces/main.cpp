// Every way to call descent, against the plain step or a loop written by hand.

#include "interfaces/sections.hpp"
#include "support/race.hpp"

int main(int argc, char** argv) {
  return bench::run_sections(argc, argv,
                             {{"eigen", bench::against_eigen},
                              {"variants", bench::step_variants},
                              {"threads", bench::threads},
                              {"sparse", bench::sparse_steps},
                              {"simple-rules", bench::simple_rules},
                              {"drivers", bench::drivers},
                              {"two-variables", bench::two_variables},
                              {"callbacks", bench::callbacks},
                              {"sparse-training", bench::sparse_training},
                              {"averaging", bench::averaging},
                              {"streams", bench::streams},
                              {"checkpoints", bench::checkpoints}});
}
