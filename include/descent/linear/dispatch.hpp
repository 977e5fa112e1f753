#pragma once

#include <cstdint>

#include "descent/linear/instruction_set.hpp"
#include "descent/linear/pack.hpp"
#include "descent/linear/portable_lanes.hpp"
#include "descent/linear/x86_lanes.hpp"

namespace descent::detail {

/// Up to this many entries, scalar code is faster than SIMD.
inline constexpr Index few_entries = 4;

/// Whether a size is known to be that small, in which case no SIMD code is even compiled.
enum class Extent : std::uint8_t { few, any };

/// `size` is negative if it is known only at run time.
constexpr Extent extent_for(Index size) {
  return size >= 0 && size <= few_entries ? Extent::few : Extent::any;
}

/// A pack of one.
template <Real T>
using Single = Pack<Portable<T, 1>>;

template <Real T>
using PortablePack = Pack<Portable<T, portable_width<T>>>;

/// A lambda `[&]<class P>() DESCENT_INLINE_LAMBDA {...}` that computes with packs of type P.
template <class Job, class T>
concept PackJob = requires(const Job& job) { job.template operator()<Single<T>>(); };

#ifdef DESCENT_X86_DISPATCH
template <Real T, PackJob<T> Job>
DESCENT_AVX512 DESCENT_FLATTEN DESCENT_NOCLONE auto run_on_avx512(const Job& job) {
  return job.template operator()<Pack<Avx512<T>>>();
}

template <Real T, PackJob<T> Job>
DESCENT_AVX2 DESCENT_FLATTEN DESCENT_NOCLONE auto run_on_avx2(const Job& job) {
  return job.template operator()<Pack<Avx2<T>>>();
}
#endif

template <Real T, PackJob<T> Job>
DESCENT_NOINLINE DESCENT_FLATTEN DESCENT_NOCLONE auto run_portably(const Job& job) {
  return job.template operator()<PortablePack<T>>();
}

/// Runs the job, compiled for the instruction set in use.
template <Real T, Extent E = Extent::any, PackJob<T> Job>
DESCENT_INLINE auto dispatch(const Job& job) {
  if constexpr (E == Extent::few) {
    return job.template operator()<Single<T>>();
  } else {
#ifdef DESCENT_X86_DISPATCH
    if constexpr (sizeof(T) <= sizeof(double)) {
      const InstructionSet set = instruction_set();
      if (set == InstructionSet::avx512) return run_on_avx512<T>(job);
      if (set == InstructionSet::avx2) return run_on_avx2<T>(job);
    }
#endif
    return run_portably<T>(job);
  }
}

}  // namespace descent::detail
