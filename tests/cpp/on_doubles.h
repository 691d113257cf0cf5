#pragma once

#include <gmock/gmock.h>

#include "doubles/referee.h"

namespace offpath::test {

/// A test that fails if it breaks a rule of the doubles, or leaves any of their objects behind.
class OnDoubles : public testing::Test {
 protected:
  OnDoubles() {
    doubles::take_broken_rules();
    doubles::set_faults({});
  }
  ~OnDoubles() override {
    EXPECT_THAT(doubles::take_broken_rules(), testing::IsEmpty());
    EXPECT_EQ(doubles::live_objects(), objects_before_);
  }

  /// Checks that the last calls broke this rule and no other.
  static void expect_broken(const char* rule) {
    const std::vector<std::string> rules = doubles::take_broken_rules();
    EXPECT_THAT(rules, testing::AllOf(testing::Not(testing::IsEmpty()),
                                      testing::Each(testing::HasSubstr(rule))));
  }

 private:
  int objects_before_ = doubles::live_objects();
};

}  // namespace offpath::test
