#include <doctest/doctest.h>

#include <doze/detail/detailed_error.hpp>
#include <string>

#include "unit/child_process.hpp"

namespace doze::detail {
namespace {

class base_category final : public boost::system::error_category {
 public:
  explicit base_category(unsigned long long category_id)
      : error_category(category_id), id(category_id) {}

  [[nodiscard]] const char* name() const noexcept override { return "base"; }
  [[nodiscard]] std::string message(int /*value*/) const override { return "generic message"; }
  [[nodiscard]] boost::system::error_condition default_error_condition(
      int /*value*/) const noexcept override {
    return boost::system::errc::invalid_argument;
  }

  [[nodiscard]] const error_category& add_detail(std::string_view text) const {
    return get_detailed_category(*this, id, text);
  }

  unsigned long long id;
};

// The detailed categories keep references to these.
const base_category first_category{0x9d3c'51f0'77a1'0001};
const base_category second_category{0x9d3c'51f0'77a1'0002};

}  // namespace

TEST_CASE("a detailed error differs from the plain one only in its message") {
  const error_code error{7, first_category.add_detail(std::string{"rank 7 is invalid"})};
  CHECK(error.message() == "rank 7 is invalid");
  CHECK(std::string{error.category().name()} == "base");
  CHECK(error == error_code{7, first_category});
  CHECK(error != error_code{8, first_category});
  CHECK(error != error_code{7, second_category});
  CHECK(error == boost::system::errc::invalid_argument);
}

TEST_CASE("equal messages of one category share a detailed category") {
  const auto* const category = &first_category.add_detail("tag -1");
  CHECK(&first_category.add_detail("tag -1") == category);
  CHECK(&first_category.add_detail("tag -2") != category);
  CHECK(&second_category.add_detail("tag -1") != category);
}

TEST_CASE("the number of detailed categories is limited") {
  // The table is never emptied, so only a child process fills it.
  const test::child_result result = test::run_in_child([] {
    for (int i = 0; i <= 4096; ++i) static_cast<void>(first_category.add_detail(std::to_string(i)));
    return &first_category.add_detail("new") == &first_category &&
           first_category.add_detail("0").message(1) == "0";
  });
  CHECK(result.has_succeeded);
}

}  // namespace doze::detail
