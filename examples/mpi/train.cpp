// Trains one model on several ranks. Launch it with `mpirun -n 2 mpi_train`.

#include <descent/mpi.hpp>
#include <iostream>

#include "least_squares.hpp"
#include "support/command_line.hpp"

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "Trains one model on several MPI ranks. Start it with mpirun -n 2 mpi_train.");
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  // The loss is the same as for one process. Each rank calls it on its share of every batch.
  const LeastSquares loss;
  const Eigen::Index samples = LeastSquares::sample_count;
  const descent::TrainOptions<Eigen::VectorXd> options{.epochs = 20, .batch_size = 50};
  const auto updates = options.epochs * descent::updates_per_epoch(samples, options.batch_size);
  const descent::Adam<Eigen::VectorXd> fresh(
      {.learning_rate = descent::schedule::cosine(0.1, updates)});

  auto adam = fresh;
  const auto shared = descent::mpi::train(MPI_COMM_WORLD, adam, loss, LeastSquares::start(),
                                          samples, options, descent::Progress());

  if (rank == 0) {
    adam = fresh;
    const auto alone = descent::train(adam, loss, LeastSquares::start(), samples, options);
    std::cout << "On " << ranks << " ranks: " << shared << "\nOn 1 rank:  " << alone
              << "\nThe two models differ by " << (shared.x - alone.x).norm() << ".\n";
  }
  MPI_Finalize();
}
