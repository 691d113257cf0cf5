#include "conformance/fixture.h"

int main(int count, char** arguments) {
  testing::InitGoogleMock(&count, arguments);
  if (count != 2) {
    std::cerr << "usage: conformance-tests TRANSPORT[:VARIANT]\n";
    return 2;
  }
  offpath::test::under_test = offpath::test::set_up(arguments[1]);
  return RUN_ALL_TESTS();
}
