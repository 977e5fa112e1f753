#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

#ifdef __NEWLIB__
#include <unistd.h>
#endif

#include "descent/support/compiler.hpp"
#include "descent/support/decimal.hpp"
#include "descent/support/function_ref.hpp"
#include "descent/support/real.hpp"

namespace descent {

/// A gradient that holds NaN or infinity, or is so large that the step would overflow.
class NonFiniteGradient : public std::runtime_error {
 public:
  NonFiniteGradient(const std::string& what, Index index)
      : std::runtime_error(what), index_(index) {}

  /// The first entry at fault, counted in the storage order of the parameter type.
  [[nodiscard]] Index index() const noexcept { return index_; }

 private:
  Index index_;
};

/// A checkpoint that cannot be written, or is damaged, or belongs to another run.
class CheckpointError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace mpi {

/// An exception on another rank. std::invalid_argument and CheckpointError keep their own type.
class RankError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace mpi

namespace detail {

template <Number N>
void append(std::string& text, N number) {
  NumberBuffer buffer{};
  text += decimal(buffer, number);
}

/// Takes a text piece by piece.
using TextSink = FunctionRef<void(std::string_view)>;

/// Text, a number, or a function that writes to a TextSink. It borrows them, so a message needs no
/// heap until it is thrown.
class Phrase {
 public:
  Phrase(std::string_view text) : kind_(Kind::text), words(text) {}
  Phrase(const char* text) : Phrase(std::string_view(text)) {}
  Phrase(const std::string& text) : Phrase(std::string_view(text)) {}
  template <std::integral N>
  Phrase(N number) : kind_(Kind::integer), integer(static_cast<std::int64_t>(number)) {}
  Phrase(float number) : kind_(Kind::single), single(number) {}
  template <Real N>
  Phrase(N number) : kind_(Kind::real), real(static_cast<double>(number)) {}
  template <class F>
    requires requires(const F& f, TextSink out) { f(out); }
  Phrase(const F& write) : kind_(Kind::function), function(write) {}

  DESCENT_COLD void write_to(TextSink out) const {
    if (kind_ == Kind::function) return function(out);
    NumberBuffer buffer;
    out(kind_ == Kind::text      ? words
        : kind_ == Kind::integer ? decimal(buffer, integer)
        : kind_ == Kind::single  ? decimal(buffer, single)
                                 : decimal(buffer, real));
  }

 private:
  enum class Kind : std::uint8_t { text, integer, single, real, function };
  Kind kind_;
  union {
    std::string_view words;
    std::int64_t integer;
    float single;
    double real;
    FunctionRef<void(TextSink)> function;
  };
};

DESCENT_COLD inline void write_to(TextSink out, std::initializer_list<Phrase> phrases) {
  for (const Phrase& phrase : phrases) phrase.write_to(out);
}

DESCENT_COLD inline std::string join(std::initializer_list<Phrase> phrases) {
  std::string text;
  write_to([&text](std::string_view piece) { text += piece; }, phrases);
  return text;
}

#ifndef DESCENT_EXCEPTIONS
/// Prints a line on standard error, and aborts. Newlib's stdio would take a heap and 3 kB.
[[noreturn]] DESCENT_COLD inline void abort_with(std::string_view prefix,
                                                 std::initializer_list<Phrase> message) {
  const auto print = [](std::string_view piece) {
#ifdef __NEWLIB__
    ::write(STDERR_FILENO, piece.data(), piece.size());
#else
    std::fwrite(piece.data(), 1, piece.size(), stderr);
#endif
  };
  print(prefix);
  write_to(print, message);
  print("\n");
  std::abort();
}
#endif

/// Throws, or prints the message and aborts in a build without exceptions.
template <std::derived_from<std::exception> Error>
[[noreturn]] DESCENT_COLD void raise(const Error& error) {
#ifdef DESCENT_EXCEPTIONS
  throw error;
#else
  abort_with(error.what(), {});
#endif
}

/// The same for `Error("descent: " + message, details...)`, which is made only if it is thrown.
template <std::derived_from<std::exception> Error>
[[noreturn]] DESCENT_COLD void raise(std::initializer_list<Phrase> message,
                                     [[maybe_unused]] auto... details) {
#ifdef DESCENT_EXCEPTIONS
  throw Error(join({"descent: ", join(message)}), details...);
#else
  abort_with("descent: ", message);
#endif
}

/// Reports a mistake of the caller's.
[[noreturn]] DESCENT_COLD inline void reject(std::initializer_list<Phrase> message) {
  raise<std::invalid_argument>(message);
}

}  // namespace detail
}  // namespace descent
