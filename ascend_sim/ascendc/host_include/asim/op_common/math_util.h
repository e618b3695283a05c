// opbase's integer helpers. A divisor of 0 gives the dividend, and an alignment of 0 gives 0.
#pragma once

namespace Ops::Base {

template <typename T> using IfInteger = std::enable_if_t<std::is_integral_v<T>, T>;

template <typename T> IfInteger<T> FloorDiv(T x, T y) { return y ? x / y : x; }
template <typename T> IfInteger<T> FloorAlign(T x, T step) { return step ? x - x % step : 0; }
template <typename T> IfInteger<T> CeilDiv(T x, T y) { return y ? x / y + (x % y && (x < 0) == (y < 0)) : x; }

template <typename T>
IfInteger<T> CeilAlign(T x, T step)
{
    T aligned;
    return __builtin_mul_overflow(CeilDiv(x, step), step, &aligned) ? std::numeric_limits<T>::max() : aligned;
}

template <typename T>
std::enable_if_t<std::is_floating_point_v<T>, bool> IsFloatEqual(T a, T b)
{
    return a == b || std::abs(a - b) <= std::numeric_limits<T>::epsilon();
}

}  // namespace Ops::Base
