#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "descent/support/compiler.hpp"

namespace descent::detail {

/// The CRC-32 of zlib and PNG, sixteen bytes at a time.
class Crc32 {
 public:
  void add(const char* bytes, std::size_t count) {
    const Tables& table = tables();
    std::uint32_t crc = remainder_;
    for (; count >= stride; count -= stride, bytes += stride) {
      const std::uint32_t carried = crc;
      crc = 0;
      // The bytes that the remainder touches come last, so that the others need not wait for it.
      DESCENT_UNROLL
      for (std::size_t k = 0; k < stride; ++k) {
        const std::size_t at = stride - 1 - k;
        crc ^= table[k][low_byte(bytes[at], at < 4 ? carried >> (8 * at) : 0)];
      }
    }
    for (; count > 0; --count, ++bytes) crc = (crc >> 8U) ^ table[0][low_byte(*bytes, crc)];
    remainder_ = crc;
  }

  [[nodiscard]] std::uint32_t value() const { return ~remainder_; }

 private:
  static constexpr std::size_t stride = 16;
  /// Entry [k][b] is the remainder of byte b followed by k zero bytes.
  using Tables = std::array<std::array<std::uint32_t, 256>, stride>;

  static std::uint32_t low_byte(char byte, std::uint32_t mixed_with) {
    return (static_cast<unsigned char>(byte) ^ mixed_with) & 0xFFU;
  }

  static Tables make_tables() {
    constexpr std::uint32_t polynomial = 0xEDB88320;
    Tables table{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t crc = byte;
      for (auto& after_zeros : table) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * polynomial);
        after_zeros[byte] = crc;
      }
    }
    return table;
  }

  static const Tables& tables() {
    static const Tables table = make_tables();
    return table;
  }

  std::uint32_t remainder_ = ~std::uint32_t{0};
};

}  // namespace descent::detail
