#include "policy/activity_detector.hpp"

#include <doctest/doctest.h>

namespace doze::detail {

TEST_CASE("activity_detector classifies a batch by the fastest earlier one") {
  using enum activity_detector::activity;
  activity_detector detector;
  CHECK(detector.classify(100ns) == idle);
  CHECK(detector.classify(150ns) == idle);
  CHECK(detector.classify(400ns) == light);

  SUBCASE("bulk needs two slow batches in a row") {
    CHECK(detector.classify(5us) == light);
    CHECK(detector.classify(100ns) == idle);
    CHECK(detector.classify(5us) == light);
    CHECK(detector.classify(5us) == bulk);
  }
  SUBCASE("the estimate follows polls that have become slower, and falls at once") {
    for (int i = 0; i < 1000; ++i) detector.classify(4us);
    CHECK(detector.classify(4us) == idle);
    CHECK(detector.classify(100ns) == idle);
    CHECK(detector.classify(4us) == light);
  }
  SUBCASE("recording batches have their own estimate") {
    for (int i = 0; i < 3; ++i) {
      CHECK(detector.classify(12us, true) == idle);
      CHECK(detector.classify(100ns) == idle);
    }
    CHECK(detector.classify(30us, true) == light);
    CHECK(detector.classify(30us, true) == bulk);
  }
}

}  // namespace doze::detail
