#pragma once

#include <concepts>
#include <exception>
#include <optional>

#include "descent/support/compiler.hpp"

// `try` for code that must also build without exceptions, where an error aborts instead.

namespace descent::detail {

/// Runs `work`, and returns the Error that it throws, if any.
template <std::derived_from<std::exception> Error>
std::optional<Error> catching(const std::invocable auto& work) {
#ifdef DESCENT_EXCEPTIONS
  try {
    work();
  } catch (const Error& error) {
    return error;
  }
#else
  work();
#endif
  return std::nullopt;
}

/// Runs `work`. If that throws, calls `handle` with the exception, or with null if it is no
/// std::exception, and lets it go on.
void on_exception(const std::invocable auto& work,
                  [[maybe_unused]] const std::invocable<const std::exception*> auto& handle) {
#ifdef DESCENT_EXCEPTIONS
  try {
    work();
  } catch (const std::exception& error) {
    handle(&error);
    throw;
  } catch (...) {
    handle(nullptr);
    throw;
  }
#else
  work();
#endif
}

}  // namespace descent::detail
