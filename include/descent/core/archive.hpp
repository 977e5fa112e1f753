#pragma once

#include <bit>
#include <complex>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "descent/core/parameters.hpp"
#include "descent/support/function_ref.hpp"

namespace descent::detail {

template <class N>
inline constexpr bool is_complex = false;
template <class N>
inline constexpr bool is_complex<std::complex<N>> = true;

/// What a checkpoint stores byte for byte.
template <class N>
concept Element = (std::is_arithmetic_v<N> || std::is_enum_v<N> || is_complex<N>) &&
                  std::endian::native == std::endian::little;

/// The type of an array of numbers.
struct ArrayType {
  std::string_view kind;  ///< "real", "complex", "integer" or "flag"
  std::size_t element_size;
  bool row_major = false;
};

template <Element N>
constexpr ArrayType array_type(bool row_major = false) {
  if (std::same_as<N, bool>) return {"flag", sizeof(N), row_major};
  return {Real<N> ? "real" : is_complex<N> ? "complex" : "integer", sizeof(N), row_major};
}

/// Where a StateVisitor's settings and arrays go, or come from. This one keeps nothing.
class Archive {
 public:
  /// Gives the memory for an array of a shape, or nothing if the item cannot take that shape.
  using Storage = FunctionRef<std::optional<void*>(Shape)>;

  Archive() = default;
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  virtual ~Archive() = default;

  [[nodiscard]] virtual bool is_loading() const { return false; }

  /// A line of "name = value", which must be the same on loading.
  virtual void setting(std::string_view /*line*/) {}

  /// Saving reads `storage(shape)`. Loading fills `storage(saved shape)`.
  virtual void array(const ArrayType& /*type*/, Shape /*shape*/, Storage /*storage*/) {}

  /// Refuses a length that the rest of the file is too short for.
  virtual void expect_items(std::uint64_t /*count*/) {}

  /// The message for a failure, which names the file.
  [[nodiscard]] virtual std::string message(std::string_view cause) const {
    return join({"descent: ", cause});
  }

  /// On saving: how many steps the run has yet to take.
  std::int64_t steps_ahead = 0;
};

}  // namespace descent::detail
