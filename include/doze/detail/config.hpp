// All version checks, and the export macro.
#pragma once

#include <boost/version.hpp>

#if BOOST_VERSION < 108100
#error "doze needs Boost 1.81 or later"
#endif

#define DOZE_ASIO_HAS_CANCEL_AFTER (BOOST_VERSION >= 108600)

#define DOZE_API __attribute__((visibility("default")))
