#include <gmock/gmock.h>

#include "router/plans.h"
#include "system/random.h"

namespace offpath::test {
namespace {

using testing::HasSubstr;

std::string refusal_of(std::string_view json) try {
  router_for(json);
  return "accepted";
} catch (const PlanError& error) {
  return error.what();
}

std::string changed(std::string_view from, std::string_view to) {
  std::string json = plan_text(0.5);
  return json.replace(json.find(from), from.size(), to);
}

TEST(Plans, AWrongFieldIsNamed) {
  const std::vector<std::array<const char*, 3>> cases{
      {R"("format": 1)", R"("format": 2)", "format: it is 2, and this library reads 1. Upgrade"},
      {R"("format": 1,)", "", "format: missing"},
      {"0.5", "-0.5", "requests[0].alternatives[1].share: expected a number from 0 to 1"},
      {"0.5", "0.25", "requests[0].alternatives: the shares add up to 0.75"},
      {"0.5", "1e999", "too large"},
      {R"("batch": 4)", R"("batch": "4")", "alternatives[1].steps[0].batch: expected a number"},
      {R"("host")", R"("soc")", R"(alternatives[2].name: "soc" comes twice)"},
      {R"("host")", R"("other")", R"(gives a share to "other", which the application does not)"},
      {R"("get")", R"("put")", R"(no class "get")"}};
  for (const auto& [from, to, message] : cases) {
    EXPECT_THAT(refusal_of(changed(from, to)), HasSubstr(message));
  }
  EXPECT_THAT(refusal_of(std::string(100'000, '[')), HasSubstr("nested"));
  EXPECT_EQ(refusal_of(changed(R"("format")", R"("later": [{}], "format")")), "accepted");
}

TEST(Plans, EveryTruncationIsRefusedAndNoDamageCrashes) {
  const std::string whole = plan_text(0.5, 1e6, 1e5);
  for (std::size_t length = 0; length < whole.size(); ++length) {
    ASSERT_THAT(refusal_of(whole.substr(0, length)), HasSubstr("cut off")) << length;
  }
  SeededRandom random(1);
  int accepted = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string damaged = whole;
    damaged[random.next() % whole.size()] = "019e-\"[]{}: x"[random.next() % 13];
    if (refusal_of(damaged) != "accepted") continue;
    ++accepted;
    Router router = router_for(damaged);
    for (int i = 0; i < 4; ++i) ASSERT_GE(router.route(0, i * 1'000'000LL).alternative, 0);
  }
  EXPECT_GT(accepted, 100);
}

TEST(Plans, OneWithoutASmartNicSaysSoWhenItIsLoaded) {
  testing::internal::CaptureStderr();
  Plan::parse(changed(R"("format")", R"("smartnic": true, "format")"));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  testing::internal::CaptureStderr();
  Plan::parse(plan_text(1));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("No SmartNIC"));
  EXPECT_THAT([] { Plan::load("/nonexistent/plan.json"); },
              testing::ThrowsMessage<PlanError>(HasSubstr("plan.json: No such file")));
}

}  // namespace
}  // namespace offpath::test
