// Turns a row of the table of calls into a function under both of MPI's names.
//
// PMPI_X does the work, because Fortran bindings and profilers call that name. MPI_X calls a
// profiler that is later in the lookup order if there is one, and otherwise PMPI_X.
#pragma once

#include <boost/preprocessor/punctuation/comma_if.hpp>
#include <boost/preprocessor/seq/for_each_i.hpp>
#include <boost/preprocessor/tuple/to_seq.hpp>
#include <tuple>

#include "pmpi/call_scope.hpp"
#include "pmpi/linkage.hpp"

namespace doze::detail {

template <std::size_t Index, class... Parameters>
std::tuple_element_t<Index, std::tuple<Parameters...>> get_parameter(int (*)(Parameters...));

}  // namespace doze::detail

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations and argument lists.

#define DOZE_PARAMETER(r, call, index, name) \
  BOOST_PP_COMMA_IF(index) decltype(doze::detail::get_parameter<index>(P##call)) name
#define DOZE_PARAMETERS(call, names) \
  (BOOST_PP_SEQ_FOR_EACH_I(DOZE_PARAMETER, call, BOOST_PP_TUPLE_TO_SEQ(names)))

/// Defines both functions. The last argument is a statement that can use `real`, which calls MPI
/// with the parameters' current values.
#define DOZE_DEFINE(call, parameters, arguments, ...)                                       \
  extern "C" DOZE_API int P##call parameters {                                              \
    using namespace doze::detail;                                                           \
    static auto* const next = reinterpret_cast<decltype(&P##call)>(find_in_mpi("P" #call)); \
    const auto bound = [&] { return next arguments; };                                      \
    const wrappers::real_call<decltype(bound)> real{bound, #call};                          \
    __VA_ARGS__;                                                                            \
  }                                                                                         \
  extern "C" DOZE_API int call parameters {                                                 \
    static auto* const profiler =                                                           \
        reinterpret_cast<decltype(&P##call)>(doze::detail::find_profiler("P" #call));       \
    return profiler != nullptr ? profiler arguments : P##call arguments;                    \
  }

/// A row: the call, names for its parameters, and its wrapper. doze's own calls are not wrapped.
#define CALL(call, names, ...)                                      \
  DOZE_DEFINE(call, DOZE_PARAMETERS(call, names), names,            \
              if (inside_doze || wrappers::is_in_opaque_call ||     \
                  wrappers::get_driver() == nullptr) return real(); \
              using namespace wrappers; return wrappers::__VA_ARGS__)

/// A row for a call that also has a large-count form.
#if MPI_VERSION >= 4
#define CALL_C(call, names, ...) CALL(call, names, __VA_ARGS__) CALL(call##_c, names, __VA_ARGS__)
#else
#define CALL_C CALL
#endif

#define DOZE_UNPACK(...) __VA_ARGS__

/// A row for a collective and its nonblocking form.
#define COLLECTIVE(call, nonblocking, names, arguments) \
  CALL_C(call, names, block(real, arguments))           \
  CALL_C(nonblocking, (DOZE_UNPACK names, request), start(real, request, arguments))

// NOLINTEND(bugprone-macro-parentheses)
