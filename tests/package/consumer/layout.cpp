// Needs descent's headers and Eigen's, and instantiates little.

#include <descent/descent.hpp>

int main() {
  descent::Layout layout;
  const descent::Block block = layout.add("weights", 1, 2);
  const Eigen::VectorXd x{{1, 2}};
  return block(x)(0, 1) == 2 ? 0 : 1;
}
