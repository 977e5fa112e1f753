#ifndef _WIN32
#include <sys/resource.h>
#endif

#include <csignal>
#include <cstring>
#include <descent/descent.hpp>
#include <sstream>
#include <thread>

#include "forge.hpp"
#include "support/errors.hpp"
#include "support/numbers.hpp"
#include "support/scratch.hpp"

namespace checkpoint_test {
namespace {

namespace fs = std::filesystem;
using Vector = Eigen::VectorXd;
using Adam = descent::Adam<Vector>;

template <class O = Adam>
struct Run {
  O optimizer{};
  descent::ParametersOf<O> x = Eigen::Vector3d(1, -2, 3).cast<typename O::Scalar>();

  Run& advance(int steps) {
    for (int i = 0; i < steps; ++i) optimizer.step(x, x);
    return *this;
  }
  [[nodiscard]] std::string bytes() const {
    std::ostringstream out;
    descent::save(out, optimizer, x);
    return out.str();
  }
  void load(const std::string& saved) {
    std::istringstream in(saved);
    descent::load(in, optimizer, x);
  }
};

template <std::invocable F>
std::string refusal_of(const F& work) {
  return support::error_from<descent::CheckpointError>(work);
}

/// Why `run` refuses the bytes, after checking that it changed nothing.
template <class O>
std::string refusal(Run<O> run, const std::string& saved) {
  const std::string before = run.advance(1).bytes();
  const std::string message = refusal_of([&] { run.load(saved); });
  CHECK(run.bytes() == before);
  return message;
}

std::string with_number(std::string bytes, std::size_t at, std::int64_t value) {
  std::memcpy(bytes.data() + at, &value, sizeof value);
  return forge::with_checksums(bytes);
}

/// x is the first array of reals, and the step count the first of integers.
std::string with_rows(const std::string& bytes, std::int64_t rows) {
  return with_number(bytes, bytes.find("real") + 4 + 4, rows);
}
std::string with_steps(const std::string& bytes, std::int64_t steps) {
  return with_number(bytes, bytes.find("integer") + 7 + 24, steps);
}

}  // namespace

TEST_CASE("a run saved in the middle of a schedule goes on bit for bit") {
  const Run<> fresh{Adam({.learning_rate = descent::schedule::cosine(0.2, 8)})};
  Run<> whole = fresh;
  const std::string saved = whole.advance(4).bytes();

  Run<> resumed = fresh;
  for (int times = 0; times < 3; ++times) resumed.advance(1).load(saved);
  CHECK(resumed.optimizer.steps() == 4);
  CHECK(resumed.optimizer.learning_rate() == Approx(0.1).epsilon(1e-15));
  CHECK(resumed.advance(4).bytes() == whole.advance(4).bytes());

  resumed.load(fresh.bytes());
  CHECK(resumed.advance(8).bytes() == whole.bytes());
}

TEST_CASE("an automatic rate survives a checkpoint") {
  Run<descent::Momentum<Vector>> saved;
  saved.advance(2).optimizer.set_learning_rate(descent::automatic);
  Run<descent::Momentum<Vector>> loaded;
  loaded.load(saved.bytes());
  CHECK(loaded.optimizer.has_automatic_rate());
}

TEST_CASE("a rate that the run set for itself is restored") {
  Run<> run;
  run.advance(2).optimizer.set_learning_rate(0.5);
  run.optimizer.scale_learning_rate(0.5);
  Run<> resumed;
  resumed.load(run.bytes());
  CHECK(resumed.optimizer.learning_rate() == 0.25);

  Run<> other;
  other.optimizer.set_learning_rate(0.3);
  CHECK_THAT(refusal(other, run.bytes()), ContainsSubstring("0.5 there, but 0.3 here"));
}

TEST_CASE("schedules are told apart even where their next rates agree") {
  const auto on_cosine = [](double peak) {
    return Run<>{Adam({.learning_rate = descent::schedule::cosine(peak, 8)})};
  };
  CHECK_THAT(refusal(on_cosine(0.1), on_cosine(0.2).advance(8).bytes()),
             ContainsSubstring("learning_rate"));

  Run<> held = on_cosine(0.2);
  held.advance(4);
  held.optimizer.set_learning_rate(held.optimizer.learning_rate());
  Run<> resumed = on_cosine(0.2);
  resumed.load(held.bytes());
  CHECK(resumed.advance(4).bytes() == held.advance(4).bytes());
}

TEST_CASE("a checkpoint of another optimizer is refused, and the difference is named") {
  const std::string saved = Run<>().advance(2).bytes();
  const auto names = [&](const auto& run, const char* cause) {
    CHECK_THAT(refusal(run, saved), ContainsSubstring(cause));
  };
  names(Run<descent::AdamW<Vector>>{}, "\"rule = AdamW\" here");
  names(Run<descent::Adam<Eigen::Vector3f>>{}, "(float)");
  names(Run<>{Adam(), Vector::Ones(4)}, "size 3, not of size 4");
  names(Run<>{Adam({.beta2 = 0.99})}, "\"beta2 = 0.999\" there");
  names(Run<>{Adam({.learning_rate = 0.1})}, "learning_rate is 0.001 there");
  names(Run<>{Adam({.learning_rate = descent::schedule::cosine(1e-3, 9)})}, "learning_rate");
  names(Run<>{Adam({}, {.l2 = 0.5})}, "l2 0.5");
  names(Run<>{Adam({}, {.clip_norm = 2})}, "clip_norm = 2");
  names(Run<>{Adam({}, {.groups = {{.block = {"a", 0, 1}, .frozen = true}}})}, "frozen");
  CHECK_REJECTED("size 5", Run<>{Run<>().advance(1).optimizer, Vector::Ones(5)}.bytes());
}

TEST_CASE("every truncation and every flipped bit is refused") {
  const std::string saved = Run<>().advance(2).bytes();
  for (std::size_t at = 0; at < saved.size(); ++at) {
    CHECK_THAT(refusal(Run<>(), saved.substr(0, at)), ContainsSubstring("truncated"));
    std::string damaged = saved;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << (at % 8)));
    CHECK_THAT(refusal(Run<>(), damaged),
               ContainsSubstring(at < 12 ? "not a checkpoint" : "damaged"));
  }
}

TEST_CASE("the checksums are zlib's") {
  const std::string saved = Run<>{Adam(), Vector::LinSpaced(40'001, 0, 1)}.advance(1).bytes();
  CHECK(forge::with_checksums(saved) == saved);
}

TEST_CASE("a size that the file does not back up is refused without being allocated") {
  const std::string huge = with_rows(Run<>().advance(1).bytes(), 1'000'000'000'000'000);
  Run<> empty{Adam(), Vector()};
  CHECK_THAT(refusal_of([&] { empty.load(huge); }), ContainsSubstring("truncated"));
  forge::Pipe pipe(huge);
  std::istream in(&pipe);
  CHECK_THAT(refusal_of([&] { descent::load(in, empty.optimizer, empty.x); }),
             ContainsSubstring("truncated"));
  CHECK_THAT(refusal(Run<>(), with_rows(huge, -1)), ContainsSubstring("impossible"));
  CHECK_THAT(refusal(Run<>(), with_steps(Run<>().advance(1).bytes(), -1)),
             ContainsSubstring("impossible"));
}

TEST_CASE("a step count past 2^31 is carried on") {
  constexpr std::int64_t far = 5'000'000'000;
  Run<descent::DecayedGradientDescent<Vector>> run;
  run.load(with_steps(run.advance(1).bytes(), far));
  CHECK(run.advance(1).optimizer.steps() == far + 1);
  CHECK(run.optimizer.learning_rate() == Approx(0.01 / (1 + (0.01 * (far + 1)))).epsilon(1e-15));
}

TEST_CASE("a loaded state that is near overflow is still guarded") {
  using Momentum = descent::Momentum<Vector>;
  Run<Momentum> run{Momentum({.learning_rate = 1})};
  run.optimizer.step(run.x, Vector::Constant(3, 1e308));
  Run<Momentum> resumed{Momentum({.learning_rate = 1})};
  resumed.load(run.bytes());
  CHECK_FALSE(resumed.optimizer.try_step(resumed.x, Vector::Zero(3)));
}

TEST_CASE("checkpoints follow each other in a pipe, and load into an empty x or a view") {
  Run<> run{Adam(), Vector::LinSpaced(3000, 1, 2)};
  const std::string first = run.advance(1).bytes();
  forge::Pipe pipe(first + run.advance(1).bytes());
  std::istream in(&pipe);
  Run<> resumed{Adam(), Vector()};
  descent::load(in, resumed.optimizer, resumed.x);
  CHECK(resumed.bytes() == first);

  Eigen::MatrixXd table = Eigen::MatrixXd::Zero(2, 3000);
  descent::load(in, resumed.optimizer, table.row(1));
  std::ostringstream out;
  descent::save(out, resumed.optimizer, table.row(1));
  CHECK(out.str() == run.bytes());
}

TEST_CASE("a bad path or stream is named") {
  const support::Scratch folder;
  Run<> run;
  const auto saving = [&](const fs::path& path) {
    return refusal_of([&] { descent::save(path, run.optimizer, run.x); });
  };
  const auto loading = [&](const fs::path& path) {
    return refusal_of([&] { descent::load(path, run.optimizer, run.x); });
  };
  CHECK_THAT(saving(folder / "missing/a"), ContainsSubstring("missing/a\" cannot be written"));
  CHECK_THAT(saving(folder / "."), ContainsSubstring("regular file"));
  CHECK_THAT(loading(folder / "a"), ContainsSubstring("a\" cannot be read"));
  CHECK_THAT(loading(folder / "."), ContainsSubstring("is a folder"));
  std::ofstream(folder / "a") << run.bytes() << '\n';
  CHECK_THAT(loading(folder / "a"), ContainsSubstring("more bytes follow"));
  std::ofstream closed;
  CHECK_THAT(refusal_of([&] { descent::save(closed, run.optimizer, run.x); }),
             ContainsSubstring("cannot be written"));
}

#ifndef _WIN32
TEST_CASE("saving keeps the file's links and permissions") {
  const support::Scratch folder;
  Run<> run;
  descent::save(folder / "real", run.optimizer, run.x);
  constexpr fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(folder / "real", owner_only);
  fs::create_symlink("real", folder / "link");
  descent::save(folder / "link", run.advance(1).optimizer, run.x);
  CHECK(support::contents_of(folder / "real") == run.bytes());
  CHECK(fs::status(folder / "real").permissions() == owner_only);
}

TEST_CASE("a write that runs out of room leaves the previous file whole") {
  const support::Scratch folder;
  Run<> run{Adam(), Vector::Ones(10'000)};
  descent::save(folder / "run", run.optimizer, run.x);
  const std::string before = run.bytes();

  rlimit limit{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &limit) == 0);
  const rlimit small{100'000, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string message =
      refusal_of([&] { descent::save(folder / "run", run.advance(1).optimizer, run.x); });
  setrlimit(RLIMIT_FSIZE, &limit);
  static_cast<void>(std::signal(SIGXFSZ, handler));

  CHECK_THAT(message, ContainsSubstring("cannot be written"));
  CHECK(support::contents_of(folder / "run") == before);
  CHECK(folder.file_count() == 1);
}

TEST_CASE("two writers of one file take turns") {
  const support::Scratch folder;
  const Run<> one{Adam(), Vector::Constant(50'000, 1)};
  const Run<> two{Adam(), Vector::Constant(30'000, 2)};
  std::thread other([&] {
    for (int i = 0; i < 10; ++i) descent::save(folder / "run", two.optimizer, two.x);
  });
  for (int i = 0; i < 10; ++i) {
    descent::save(folder / "run", one.optimizer, one.x);
    const std::string now = support::contents_of(folder / "run");
    CHECK((now == one.bytes() || now == two.bytes()));
  }
  other.join();
}
#endif

}  // namespace checkpoint_test
