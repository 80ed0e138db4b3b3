#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>
#include <string>

namespace rdmawatch::test {

// Seeded, so that a failure repeats. RC_PARAMS in the environment picks another seed.
class Property : public testing::Test {
 protected:
  static void SetUpTestSuite() { setenv("RC_PARAMS", "seed=1 max_success=2000", 0); }

  static int between(int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }

  // Random bytes seldom hit what matters to a cleaner, so text is made of these.
  static std::string text_from(std::initializer_list<const char*> pieces, int most) {
    std::string text;
    for (int left = between(0, most); left > 0; --left)
      text += pieces.begin()[between(0, static_cast<int>(pieces.size()) - 1)];
    return text;
  }
};

}  // namespace rdmawatch::test
