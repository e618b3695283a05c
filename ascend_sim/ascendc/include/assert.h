// In a kernel, `assert` takes a printf-style message, and reports a finding.
#include_next <assert.h>

#if !defined(NDEBUG) && defined(ascendc_assert)
#undef assert
#define assert(...) ascendc_assert(__VA_ARGS__)
#endif
