// Every way to call descent, against the plain step or a loop written by hand.

#include "interfaces/sections.hpp"
#include "support/race.hpp"

int main(int argc, char** argv) {
  return bench::run_sections(argc, argv,
                             {{"eigen", bench::against_eigen},
                              {"variants", bench::step_variants},
                              {"threads", bench::threads},
                              {"sparse", bench::sparse_steps},
                              {"drivers", bench::drivers},
                              {"checkpoints", bench::checkpoints}});
}
