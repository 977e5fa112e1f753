#pragma once

#include <concepts>

namespace descent::detail {

template <class Signature>
class FunctionRef;

/// A borrowed callable. Unlike std::function it never allocates.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  using Call = Result (*)(const void* object, Args...);

  FunctionRef(const void* object, Call call) : object_(object), call_(call) {}

  template <std::invocable<Args...> F>
  FunctionRef(const F& function)
      : object_(&function), call_([](const void* object, Args... args) -> Result {
          return (*static_cast<const F*>(object))(args...);
        }) {}

  Result operator()(Args... args) const { return call_(object_, args...); }

 private:
  const void* object_;
  Call call_;
};

}  // namespace descent::detail
