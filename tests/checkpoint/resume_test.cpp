#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <chrono>
#include <csignal>
#include <sstream>
#include <thread>

#include "long_run.hpp"
#include "support/errors.hpp"
#include "support/scratch.hpp"

namespace resume_test {
namespace {

using descent::Control;
using descent::Stop;
using fit::Vector;
using long_run::options;
using long_run::Outcome;

/// Every bit of a result and of the optimizer that reached it.
std::string bits_of(const Outcome& outcome) {
  const auto& result = outcome.result;
  std::ostringstream out;
  out << std::hexfloat << result.stop << result.value << ' ' << result.epochs << ' '
      << result.iterations << ' ' << result.evaluations;
  descent::save(out, outcome.adam, result.x);
  return out.str();
}

#ifndef _WIN32
pid_t in_child(const std::function<void()>& work) {
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child > 0) return child;
  work();
  _exit(0);
}

bool was_killed(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}
#endif

long_run::Watcher stop_at(std::int64_t iteration) {
  return
      [=](const auto& at) { return at.iteration == iteration ? Control::stop : Control::proceed; };
}

}  // namespace

#ifndef _WIN32
TEST_CASE("a process killed again and again ends bit-identical to an unbroken run") {
  const Outcome unbroken = long_run::train(options(""));
  REQUIRE(unbroken.result.stop == Stop::early_stopping);
  REQUIRE(unbroken.adam.learning_rate() < 0.005);  // so the plateau took effect

  const support::Scratch folder;
  const std::int64_t last = unbroken.result.iterations - 1;
  for (const std::int64_t fatal : {std::int64_t{3}, std::int64_t{17}, last / 2, last - 20, last}) {
    CHECK(was_killed(in_child([&] {
      long_run::train(options(folder / "run"), [&](const auto& at) {
        if (at.iteration == fatal) kill(getpid(), SIGKILL);
        return Control::proceed;
      });
    })));
  }
  int updates = 0;
  const auto count = [&](const auto&) { return ++updates, Control::proceed; };
  CHECK(bits_of(long_run::train(options(folder / "run"), count)) == bits_of(unbroken));
  CHECK((updates > 0 && updates <= 5));

  updates = 0;  // a run that has ended stays ended
  CHECK(bits_of(long_run::train(options(folder / "run"), count)) == bits_of(unbroken));
  CHECK(updates == 0);
}
#endif

TEST_CASE("a run that a callback stopped, or that is given more epochs, goes on exactly") {
  const support::Scratch folder;
  auto short_run = options(folder / "run");
  short_run.epochs = 2;
  for (const std::int64_t iteration : {0, 6, 12}) {  // an epoch has 13 updates
    CHECK(long_run::train(short_run, stop_at(iteration)).result.iterations == iteration + 1);
  }
  CHECK(long_run::train(short_run).result.stop == Stop::completed);
  CHECK(bits_of(long_run::train(options(folder / "run"))) == bits_of(long_run::train(options(""))));
}

TEST_CASE("a callback of the user's keeps its state across a resume") {
  struct History {
    std::vector<double> losses;
    void operator()(const descent::Epoch<Vector>& epoch) { losses.push_back(epoch.value); }
    void remember(const std::function<void(std::vector<double>&)>& keep) { keep(losses); }
  };
  const auto history_of = [](std::int64_t epochs, const std::filesystem::path& checkpoint) {
    History history;
    descent::train(long_run::optimizer(), fit::loss, fit::start(), fit::sample_count,
                   {.epochs = epochs, .checkpoint = checkpoint}, history);
    return history.losses;
  };
  const support::Scratch folder;
  CHECK(history_of(2, folder / "run").size() == 2);
  CHECK(history_of(5, folder / "run") == history_of(5, ""));
}

TEST_CASE("train refuses the checkpoint of another run, and leaves it alone") {
  const support::Scratch folder;
  long_run::train(options(folder / "run"), stop_at(6));
  const std::string before = support::contents_of(folder / "run");
  auto other = options(folder / "run");
  const auto refusal = [&] {
    return support::error_from<descent::CheckpointError>([&] { long_run::train(other); });
  };
  other.seed = 4;
  CHECK_THAT(refusal(), ContainsSubstring("\"seed = 3\" there, but \"seed = 4\" here"));
  other.batch_size = 5;
  CHECK_THAT(refusal(), ContainsSubstring("batch_size"));
  CHECK(support::contents_of(folder / "run") == before);

  descent::save(folder / "run", long_run::optimizer(), fit::start());
  CHECK_THAT(refusal(), ContainsSubstring("written by save"));
}

#ifndef _WIN32
TEST_CASE("a kill in the middle of saving leaves a whole file") {
  const support::Scratch folder;
  descent::Adam<Vector> adam;
  Vector x = Vector::Ones(200'000);
  descent::save(folder / "run", adam, x);
  for (int delay = 1; delay < 60; delay += 7) {
    const pid_t child = in_child([&] {
      for (int i = 0; i < 100'000; ++i) {
        adam.step(x, x);
        descent::save(folder / "run", adam, x);
      }
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(delay));
    kill(child, SIGKILL);
    REQUIRE(was_killed(child));
    CHECK_NOTHROW(descent::load(folder / "run", adam, x));
  }
  descent::save(folder / "run", adam, x);
  CHECK(folder.file_count() == 1);
}
#endif

TEST_CASE("a version 1 file opens, and resumes") {
  const std::filesystem::path fixture =
      DESCENT_SOURCE_DIR "/tests/checkpoint/version1_long_run.ckpt";
  auto adam = long_run::optimizer();
  Vector x;
  descent::load(fixture, adam, x);
  CHECK(adam.steps() == 20);

  const support::Scratch folder;
  std::filesystem::copy_file(fixture, folder / "run");
  const auto resumed = long_run::train(options(folder / "run")).result;
  const auto unbroken = long_run::train(options(""), [&](const auto& at) {
                          if (at.iteration == 20) CHECK(at.x.isApprox(x, 1e-12));
                          return Control::proceed;
                        }).result;
  CHECK(resumed.iterations == unbroken.iterations);
  CHECK(resumed.x.isApprox(unbroken.x, 1e-12));  // the maths library may differ from the writer's
}

}  // namespace resume_test
