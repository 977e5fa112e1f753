#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

#include "descent/support/compiler.hpp"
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

/// Appends the shortest text that reads back as the same number, in any locale.
template <Number N>
void append(std::string& text, N number) {
  std::array<char, 48> digits{};  // a long double of 128 bits takes 44
  text.append(digits.data(),
              std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
}

/// Text or a number, held without allocating until a message is needed.
class Phrase {
 public:
  Phrase(std::string_view text) : words(text) {}
  Phrase(const char* text) : words(text) {}
  Phrase(const std::string& text) : words(text) {}
  template <std::integral N>
  Phrase(N number) : kind_(Kind::integer), integer(static_cast<std::int64_t>(number)) {}
  template <Real N>
  Phrase(N number)
      : kind_(std::same_as<N, float> ? Kind::single : Kind::real),
        real(static_cast<double>(number)) {}

  void append_to(std::string& text) const {
    if (kind_ == Kind::text) text += words;
    if (kind_ == Kind::integer) append(text, integer);
    if (kind_ == Kind::single) append(text, static_cast<float>(real));
    if (kind_ == Kind::real) append(text, real);
  }

 private:
  enum class Kind : std::uint8_t { text, integer, single, real };
  Kind kind_ = Kind::text;
  union {
    std::string_view words;
    std::int64_t integer;
    double real;
  };
};

DESCENT_COLD inline std::string join(std::initializer_list<Phrase> phrases) {
  std::string text;
  for (const Phrase& phrase : phrases) phrase.append_to(text);
  return text;
}

/// Throws, or prints the message and aborts in a build without exceptions.
template <std::derived_from<std::exception> Error>
[[noreturn]] DESCENT_COLD void raise(const Error& error) {
#ifdef DESCENT_EXCEPTIONS
  throw error;
#else
  std::fputs(error.what(), stderr);
  std::fputc('\n', stderr);
  std::abort();
#endif
}

/// Reports a mistake of the caller's.
[[noreturn]] DESCENT_COLD inline void reject(std::initializer_list<Phrase> phrases) {
  raise(std::invalid_argument(join({"descent: ", join(phrases)})));
}

}  // namespace detail
}  // namespace descent
