#include "conformance/fixture.h"

int main(int count, char** arguments) {
  testing::InitGoogleMock(&count, arguments);
  if (count != 2) {
    std::cerr << "usage: conformance-tests TRANSPORT\n";
    return 2;
  }
  offpath::test::transport_under_test = arguments[1];
  return RUN_ALL_TESTS();
}
