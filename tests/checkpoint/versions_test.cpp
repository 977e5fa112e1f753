// Every released format opens whole. Each fixture was written by a release of its version.

#include <sstream>

#include "fixtures.hpp"
#include "forge.hpp"
#include "support/errors.hpp"
#include "support/scratch.hpp"

namespace versions_test {
namespace {

using fixtures::Matrix;

std::filesystem::path fixture(int version, const std::string& kind) {
  return DESCENT_SOURCE_DIR "/tests/checkpoint/version" + std::to_string(version) + "_" + kind +
         ".ckpt";
}

std::string bytes_of(const descent::Nesterov<Matrix>& optimizer, const Matrix& x) {
  std::ostringstream out;
  descent::save(out, optimizer, x);
  return out.str();
}

}  // namespace

TEST_CASE("a file that save wrote gives the same next steps, and its weights alone") {
  const auto file = fixture(GENERATE(1, 2), "save");
  auto unbroken = fixtures::optimizer();
  Matrix expected = fixtures::start();
  fixtures::step_twice(unbroken, expected);

  Matrix weights;
  descent::load(file, weights);
  CHECK(weights == expected);

  auto resumed = fixtures::optimizer();
  Matrix x;
  descent::load(file, resumed, x);
  CHECK(resumed.estimate(x) == unbroken.estimate(expected));
  CHECK(resumed.learning_rate() == 0.0625);
  resumed.step(x, x);
  unbroken.step(expected, expected);
  CHECK(x == expected);
}

TEST_CASE("a file that train wrote in the middle of an epoch resumes to the bit") {
  const support::Scratch folder;
  std::filesystem::copy_file(fixture(GENERATE(1, 2), "train"), folder / "run");
  fixtures::Recorder whole{false};
  const auto unbroken = fixtures::train("", whole);

  Matrix weights;
  descent::load(folder / "run", weights);
  CHECK(weights(0, 0) == whole.corners.at(4));

  fixtures::Recorder recorder{false};
  const auto resumed = fixtures::train(folder / "run", recorder);
  CHECK(resumed.resumed_iterations == 4);
  CHECK(resumed.x == unbroken.x);
  CHECK(resumed.value == unbroken.value);
  CHECK(recorder.corners == whole.corners);
  CHECK(recorder.late_sum == whole.late_sum);
}

TEST_CASE("a file with sums over the data and a layout resumes, and gives a block by name") {
  const support::Scratch folder;
  std::filesystem::copy_file(fixture(2, "optional_parts"), folder / "run");
  descent::Layout layout;
  layout.add("second row", 3);
  Eigen::VectorXd row;
  descent::load(folder / "run", row, layout);
  CHECK(row[2] == 6);  // it is frozen

  descent::Layout rows;
  for (const char* name : {"first row", "second row"}) rows.add(name, 3);
  fixtures::Recorder whole{false};
  fixtures::Recorder recorder{false};
  const auto resumed = fixtures::train(folder / "run", recorder, rows);
  CHECK(resumed.resumed_iterations == 4);
  CHECK(resumed.x == fixtures::train("", whole).x);
  Matrix served = fixtures::start();
  descent::load(folder / "run", served, rows);
  CHECK(served == resumed.x);
}

TEST_CASE("every truncation and flipped bit of a fixture is refused, with nothing changed") {
  const std::string saved = support::contents_of(fixture(GENERATE(1, 2), "train"));
  CHECK(forge::with_checksums(saved) == saved);
  auto optimizer = fixtures::optimizer();
  Matrix x = fixtures::start();
  const std::string before = bytes_of(optimizer, x);
  const auto is_refused = [&](const std::string& bytes) {
    std::istringstream whole(bytes);
    std::istringstream weights(bytes);
    using Error = descent::CheckpointError;
    return support::error_from<Error>([&] {
             descent::load(whole, optimizer, x);
           }).starts_with("descent") &&
           support::error_from<Error>([&] { descent::load(weights, x); }).starts_with("descent");
  };
  std::size_t accepted = 0;
  for (std::size_t at = 0; at < saved.size(); ++at) {
    std::string damaged = saved;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << (at % 8)));
    if (!is_refused(saved.substr(0, at)) || !is_refused(damaged)) ++accepted;
  }
  CHECK(accepted == 0);
  CHECK(bytes_of(optimizer, x) == before);
}

TEST_CASE("weights go into a view, and are refused for another type or shape") {
  const auto file = fixture(GENERATE(1, 2), "save");
  Matrix large = Matrix::Zero(4, 5);
  descent::load(file, large.block(1, 1, 2, 3));
  CHECK(large(2, 3) == 6);
  const auto refusal = [&](auto x) {
    return support::error_from<descent::CheckpointError>([&] { descent::load(file, x); });
  };
  CHECK_THAT(refusal(large), ContainsSubstring("shape 2 x 3, not of shape 4 x 5"));
  CHECK_THAT(refusal(Eigen::VectorXd()), ContainsSubstring("(float)"));
}

}  // namespace versions_test
