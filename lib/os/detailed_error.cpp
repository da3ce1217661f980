#include <doze/detail/detailed_error.hpp>

#include <map>
#include <mutex>
#include <string>
#include <utility>

namespace doze::detail {
namespace {

constexpr std::size_t max_detailed_categories = 4096;

// Boost.System compares categories by id, so this one stands in for its base category.
class detailed_category final : public boost::system::error_category {
 public:
  detailed_category(const error_category& base, unsigned long long id, std::string_view text)
      : error_category(id), base_(base), message_(text) {}

  [[nodiscard]] const char* name() const noexcept override { return base_.name(); }
  [[nodiscard]] std::string message(int /*value*/) const override { return message_; }
  [[nodiscard]] boost::system::error_condition default_error_condition(
      int value) const noexcept override {
    return base_.default_error_condition(value);
  }

 private:
  const error_category& base_;
  std::string message_;
};

}  // namespace

const boost::system::error_category& get_detailed_category(
    const boost::system::error_category& category, unsigned long long category_id,
    std::string_view message) noexcept try {
  using category_map = std::map<std::pair<unsigned long long, std::string>, detailed_category>;
  static constinit std::mutex mutex;
  static auto* const categories = new category_map;
  const std::scoped_lock lock{mutex};
  category_map::key_type key{category_id, message};
  // NOLINTBEGIN(bugprone-return-const-ref-from-parameter): a category is a static object.
  if (categories->size() >= max_detailed_categories && !categories->contains(key)) return category;
  return categories->try_emplace(std::move(key), category, category_id, message).first->second;
} catch (const std::bad_alloc&) {
  return category;
  // NOLINTEND(bugprone-return-const-ref-from-parameter)
}

}  // namespace doze::detail
