// What depends on the operating system: file names, kinds of file, permissions, numbers as text.
#include <cmath>
#include <descent/callbacks/trace.hpp>
#include <descent/checkpoint.hpp>
#include <descent/optimizers.hpp>
#include <descent/train.hpp>

#ifndef _WIN32
#include <sys/stat.h>
#include <unistd.h>
#endif

#include "support/errors.hpp"
#include "support/numbers.hpp"
#include "support/scratch.hpp"

namespace {

namespace fs = std::filesystem;
using Optimizer = descent::GradientDescent<double>;

void save(const fs::path& path, double x) { descent::save(path, Optimizer(), x); }

double load(const fs::path& path) {
  Optimizer optimizer;
  double x = 0;
  descent::load(path, optimizer, x);
  return x;
}

std::string refusal_of(const auto& work) {
  return support::error_from<descent::CheckpointError>(work);
}

}  // namespace

TEST_CASE("a file name in any script can be saved, replaced, loaded and named in an error") {
  const support::Scratch folder;
  const fs::path path = (folder / "") / u8"\u5b66\u03bb";
  const std::string utf8 = "\xe5\xad\xa6\xce\xbb";
  CHECK_THAT(refusal_of([&] { load(path); }), ContainsSubstring(utf8));
  save(path, 1);
  save(path, 2);
  CHECK(load(path) == 2);
  CHECK(folder.file_count() == 1);
  CHECK_THAT(support::error_from<std::system_error>(
                 [&] { descent::Trace<double>().write_csv(path / "a"); }),
             ContainsSubstring(utf8));
}

TEST_CASE("a checkpoint keeps bytes that text mode would change") {
  const support::Scratch folder;
  const double x = support::from_bits(0x400A'0D0A'1A0A'0D1A);  // CR, LF and Ctrl-Z
  save(folder / "run", x);
  CHECK(load(folder / "run") == x);
}

#ifndef _WIN32
TEST_CASE("a FIFO is refused, without waiting for its other end") {
  const support::Scratch folder;
  const fs::path fifo = folder / "run.partial";
  REQUIRE(mkfifo(fifo.c_str(), 0600) == 0);
  CHECK_THAT(refusal_of([&] { load(fifo); }), ContainsSubstring("regular file"));
  CHECK_THAT(refusal_of([&] { save(fifo, 1); }), ContainsSubstring("regular file"));
  CHECK_THAT(refusal_of([&] { save(folder / "run", 1); }), ContainsSubstring("cannot be written"));
  const auto loss = [](double x, std::span<const Eigen::Index>, double& g) { return (g = x) * x; };
  CHECK_THAT(refusal_of([&] { descent::train(Optimizer(), loss, 1.0, 4, {.checkpoint = fifo}); }),
             ContainsSubstring("regular file"));
  CHECK(fs::is_fifo(fifo));
}

TEST_CASE("saving keeps a read-only mode, also after a writer was killed") {
  // Root may write to any file, so the test runs as another user.
  struct OrdinaryUser {
    uid_t before = geteuid();
    bool changed = before == 0 && seteuid(65534) == 0;
    ~OrdinaryUser() { CHECK((!changed || seteuid(before) == 0)); }
  } const user;
  const support::Scratch folder;
  const auto mode = static_cast<fs::perms>(GENERATE(0444, 0400, 0640));
  save(folder / "run", 1);
  fs::permissions(folder / "run", mode);
  if (GENERATE(false, true)) fs::copy_file(folder / "run", folder / "run.partial");
  save(folder / "run", 2);
  CHECK(load(folder / "run") == 2);
  CHECK(fs::status(folder / "run").permissions() == mode);
  CHECK(folder.file_count() == 1);
}
#endif
