#pragma once

// Marks the templates that the library descent::compiled holds for float and double. A program that
// links it defines DESCENT_COMPILED, and the library's own files define DESCENT_INSTANTIATE as
// their scalar type. A compiler may still instantiate what is declared inline, so define the costly
// members of such a class outside it.
//
// The library and the program may be built with different flags. So nothing that these templates
// use may be an Eigen object or a standard container, whose layout depends on flags.

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names of templates.
#if defined(DESCENT_INSTANTIATE)
#define DESCENT_COMPILED_CLASS(Name) template class Name<DESCENT_INSTANTIATE>
#define DESCENT_COMPILED_FUNCTION(name) \
  template decltype(name<DESCENT_INSTANTIATE>) name<DESCENT_INSTANTIATE>
#elif defined(DESCENT_COMPILED)
#define DESCENT_COMPILED_CLASS(Name) \
  extern template class Name<float>; \
  extern template class Name<double>
#define DESCENT_COMPILED_FUNCTION(name)              \
  extern template decltype(name<float>) name<float>; \
  extern template decltype(name<double>) name<double>
#else
#define DESCENT_COMPILED_CLASS(Name) static_assert(true)
#define DESCENT_COMPILED_FUNCTION(name) static_assert(true)
#endif
// NOLINTEND(bugprone-macro-parentheses)
