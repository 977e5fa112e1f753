#pragma once

#include <algorithm>
#include <cstdint>

#if defined(__unix__) || defined(__APPLE__)
#include <sys/resource.h>
#include <unistd.h>
#endif

namespace descent::detail {

/// No process can use more bytes than this: the machine's memory, or the limit on its addresses.
inline double most_memory() {
  double bytes = (std::min)(static_cast<double>(PTRDIFF_MAX), 0x1p47);  // addresses have 48 bits
#if defined(_SC_PHYS_PAGES) && defined(RLIMIT_AS) && !defined(__EMSCRIPTEN__)
  if (const auto pages = static_cast<double>(::sysconf(_SC_PHYS_PAGES)); pages > 0)
    bytes = (std::min)(bytes, pages * static_cast<double>(::sysconf(_SC_PAGESIZE)));
  if (::rlimit limit{}; ::getrlimit(RLIMIT_AS, &limit) == 0)
    bytes = (std::min)(bytes, static_cast<double>(limit.rlim_cur));
#endif
  return bytes;
}

}  // namespace descent::detail
