// Counts heap allocations at malloc, which is below both operator new and Eigen's allocator.
#pragma once

#include <cstddef>

namespace support {

/// False where the C library offers no way to count; every count is 0 there.
bool allocations_are_counted();

/// The number of allocations since the program began, on all threads.
std::size_t allocations_so_far();

template <class Work>
std::size_t count_allocations(Work&& work) {
  const std::size_t before = allocations_so_far();
  work();
  return allocations_so_far() - before;
}

}  // namespace support
