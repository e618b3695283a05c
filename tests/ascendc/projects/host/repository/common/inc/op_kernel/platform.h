constexpr int FROM_INC = 1;
