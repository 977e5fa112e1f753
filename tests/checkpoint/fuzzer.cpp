// Feeds the checkpoint reader arbitrary bytes. It must load them, or refuse and change nothing.

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "forge.hpp"
#include "long_run.hpp"
#include "support/scratch.hpp"

namespace {

using fit::Vector;

std::string bytes_of(const descent::Adam<Vector>& adam, const Vector& x) {
  std::ostringstream out;
  descent::save(out, adam, x);
  return out.str();
}

void load(std::istream& in, Vector x) {
  auto adam = long_run::optimizer();
  const std::string before = bytes_of(adam, x);
  try {
    descent::load(in, adam, x);
    static_cast<void>(adam.try_step(x, Vector::Ones(x.size())));
  } catch (const descent::CheckpointError&) {
    if (bytes_of(adam, x) != before) std::abort();
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): the rate overflowed
  }
}

void load_by_name(const std::string& bytes) {
  descent::Layout layout;
  layout.add("second row", 3);
  std::istringstream in(bytes);
  Eigen::VectorXf x;
  try {
    descent::load(in, x, layout);
  } catch (const descent::CheckpointError&) {
    if (x.size() != 0) std::abort();
  }
}

// With no epochs to run, `train` reads the file and writes none.
void resume(const std::string& bytes) {
  static const support::Scratch folder;
  std::ofstream(folder / "run", std::ios::binary) << bytes;
  auto options = long_run::options(folder / "run");
  options.epochs = 0;
  try {
    if (long_run::train(options).result.x.size() != 3) std::abort();
  } catch (const descent::CheckpointError&) {  // NOLINT(bugprone-empty-catch): a refusal is right
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string raw(reinterpret_cast<const char*>(data), size);
  const std::string sealed = forge::with_checksums(raw);
  std::istringstream as_given(raw);
  load(as_given, fit::start());
  std::istringstream any_size(sealed);
  load(any_size, Vector());
  forge::Pipe pipe(sealed);
  std::istream piped(&pipe);
  load(piped, Vector());
  load_by_name(sealed);
  resume(sealed);
  return 0;
}
