// Feeds the checkpoint reader arbitrary bytes. It must load them, or refuse and change nothing.

#include <cstdint>
#include <cstdlib>
#include <sstream>

#include "forge.hpp"
#include "long_run.hpp"

namespace {

using fit::Vector;
namespace detail = descent::detail;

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

// As `train` does, but from memory: files would slow the fuzzer a hundredfold.
void resume(std::istream& in) {
  descent::EarlyStopping<Vector> early(fit::validation, {.patience = 5});
  descent::ReduceOnPlateau<Vector> plateau({.factor = 0.5, .patience = 1});
  detail::Audience<Vector, decltype(early), decltype(plateau)> audience(true, early, plateau);
  const detail::TrainingRecord record(
      detail::describe_training(long_run::options(""), fit::sample_count, fit::start()), audience);
  try {
    const detail::Shape shape{3, 1};
    detail::Reader reader(in, "");
    const auto staged = detail::Snapshot::read(reader, long_run::optimizer(), shape);
    const auto mark = record.read(staged.training, "", shape, fit::sample_count);
    if (mark.position < 0 || mark.position >= fit::sample_count) std::abort();
    if (!early.empty() && early.x().size() != 3) std::abort();
  } catch (const descent::CheckpointError&) {  // NOLINT(bugprone-empty-catch): a refusal is right
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string raw(reinterpret_cast<const char*>(data), size);
  const std::string sealed = forge::resealed(raw);
  std::istringstream as_given(raw);
  load(as_given, fit::start());
  std::istringstream any_size(sealed);
  load(any_size, Vector());
  forge::Pipe pipe(sealed);
  std::istream piped(&pipe);
  load(piped, Vector());
  std::istringstream training(sealed);
  resume(training);
  return 0;
}
