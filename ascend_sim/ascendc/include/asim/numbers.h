// The element types that C++ lacks, as the scalar unit and the host see them.
#pragma once

#include <limits>

namespace asim {

// The number that an operand stands for.
template <typename T> struct NumberOf { using Type = T; };
template <typename T> using Number = typename NumberOf<T>::Type;

// A float of `Exponent` and `Mantissa` bits. It computes in float, and rounds to nearest even.
template <int Exponent, int Mantissa, bool HasInfinity = true>
struct Float {
    using Bits = std::conditional_t<(Exponent + Mantissa > 7), uint16_t, uint8_t>;
    static constexpr int bias = (1 << (Exponent - 1)) - 1;
    static constexpr Bits sign = 1 << (Exponent + Mantissa), nan = sign - 1;
    static constexpr Bits overflow = HasInfinity ? ((1 << Exponent) - 1) << Mantissa : nan;

    Bits bits;

    Float() = default;
    template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
    constexpr Float(T number) : bits(rounded(static_cast<double>(number))) {}
    template <int E, int M, bool I>
    constexpr Float(Float<E, M, I> other) : bits(rounded(float(other))) {}
    template <typename T, typename N = Number<T>, std::enable_if_t<!std::is_same_v<N, T> && !std::is_same_v<N, Float>, int> = 0>
    constexpr Float(const T& element) : Float(element.operator N()) {}

    constexpr operator float() const
    {
        const int magnitude = bits & nan, exponent = magnitude >> Mantissa, fraction = bits & ((1 << Mantissa) - 1);
        const double size = magnitude == nan || magnitude > overflow ? __builtin_nan("")
                            : magnitude == overflow                  ? __builtin_inf()
                            : exponent ? ((1 << Mantissa) + fraction) * power_of_two(exponent - bias - Mantissa)
                                       : fraction * power_of_two(1 - bias - Mantissa);
        return float(bits & sign ? -size : size);
    }

    static constexpr Float from_bits(Bits bits)
    {
        Float number{};
        number.bits = bits;
        return number;
    }

    constexpr Float operator-() const { return from_bits(bits ^ sign); }

#define ASIM_OPERATOR(op) \
    template <typename T> constexpr Float& operator op(T other) { float result = *this; return *this = result op float(other); }
    ASIM_OPERATOR(+=) ASIM_OPERATOR(-=) ASIM_OPERATOR(*=) ASIM_OPERATOR(/=)
#undef ASIM_OPERATOR

private:
    static constexpr double power_of_two(int exponent)
    {
        return __builtin_bit_cast(double, uint64_t(exponent + 1023) << 52);
    }

    static constexpr Bits rounded(double number)
    {
        if (number != number) return nan;
        const uint64_t raw = __builtin_bit_cast(uint64_t, number);
        const int exponent = int(raw >> 52 & 0x7FF) - 1023 + bias;
        const int dropped = 52 - Mantissa + (exponent < 1 ? 1 - exponent : 0);
        const uint64_t significand = (raw & ((1ULL << 52) - 1)) | 1ULL << 52;
        uint64_t result = 0;
        if (dropped < 64) result = (significand + (1ULL << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
        if (exponent > 1) result += uint64_t(exponent - 1) << Mantissa;
        return Bits((raw >> 63 ? sign : 0) | (result < overflow ? result : overflow));
    }
};

template <typename T> constexpr bool is_small_float = false;
template <int E, int M, bool I> constexpr bool is_small_float<Float<E, M, I>> = true;

// Every operator on a small float is a function of this namespace, so that device_code.py can find its uses.
inline namespace arithmetic {

template <typename T>
constexpr bool is_number = std::is_arithmetic_v<T> || is_small_float<T> || (std::is_enum_v<T> && std::is_convertible_v<T, int>);
template <typename A, typename B>
using IfSmall = std::enable_if_t<is_number<A> && is_number<B> && (is_small_float<A> || is_small_float<B>), int>;

template <typename T>
constexpr auto widened(T operand)
{
    const Number<T> number = operand;
    return std::conditional_t<is_small_float<Number<T>>, float, Number<T>>(number);
}

// Two operands of one type give that type. With an operand of another type, a small float counts as a float.
#define ASIM_OPERATOR(op)                                                                                  \
    template <typename A, typename B, IfSmall<Number<A>, Number<B>> = 0>                                   \
    constexpr auto operator op(A a, B b)                                                                   \
    {                                                                                                      \
        const auto result = widened(a) op widened(b);                                                      \
        return std::conditional_t<std::is_same_v<Number<A>, Number<B>>, Number<A>, decltype(+result)>(result); \
    }                                                                                                      \
    template <typename A, typename B, std::enable_if_t<std::is_arithmetic_v<A> && is_small_float<Number<B>>, int> = 0> \
    constexpr A& operator op##=(A& a, B b) { return a op##= widened(b); }
ASIM_OPERATOR(+) ASIM_OPERATOR(-) ASIM_OPERATOR(*) ASIM_OPERATOR(/)
#undef ASIM_OPERATOR
#define ASIM_OPERATOR(op)                                                \
    template <typename A, typename B, IfSmall<Number<A>, Number<B>> = 0> \
    constexpr bool operator op(A a, B b) { return widened(a) op widened(b); }
ASIM_OPERATOR(==) ASIM_OPERATOR(!=) ASIM_OPERATOR(<) ASIM_OPERATOR(>) ASIM_OPERATOR(<=) ASIM_OPERATOR(>=)
#undef ASIM_OPERATOR

}  // namespace arithmetic

// A type that only the vector unit computes with. It is made from its byte.
template <int Code>
struct Byte {
    uint8_t bits;
    Byte() = default;
    template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
    constexpr Byte(T bits) : bits(uint8_t(bits)) {}
};

// One 4-bit integer, as a scalar. A tensor packs two in a byte.
struct Nibble {
    uint8_t storage;
    Nibble() = default;
    constexpr Nibble(int number) : storage(number & 15) {}
    constexpr operator int8_t() const { return int8_t((storage & 15 ^ 8) - 8); }
};

template <typename T>
struct Complex {
    using EleType = T;
    T real, imag;
    Complex() = default;
    template <typename U, typename = std::enable_if_t<std::is_convertible_v<U, T>>>
    constexpr Complex(U real, T imag = T(0)) : real(real), imag(imag) {}
    constexpr bool operator==(const Complex& other) const { return real == other.real && imag == other.imag; }
};

}  // namespace asim

template <int Exponent, int Mantissa, bool HasInfinity>
struct std::numeric_limits<asim::Float<Exponent, Mantissa, HasInfinity>> {
    using T = asim::Float<Exponent, Mantissa, HasInfinity>;
    static constexpr bool is_specialized = true, is_signed = true, is_integer = false, is_exact = false;
    static constexpr bool has_infinity = HasInfinity, has_quiet_NaN = true;
    static constexpr int radix = 2, digits = Mantissa + 1;
    static constexpr T max() { return T::from_bits(T::overflow - 1); }
    static constexpr T lowest() { return -max(); }
    static constexpr T min() { return T::from_bits(1 << Mantissa); }
    static constexpr T denorm_min() { return T::from_bits(1); }
    static constexpr T epsilon() { return 1.0 / (1 << Mantissa); }
    static constexpr T infinity() { return T::from_bits(T::overflow); }
    static constexpr T quiet_NaN() { return T::from_bits(T::overflow | 1 << (Mantissa - 1)); }
    static constexpr T signaling_NaN() { return T::from_bits(T::overflow | 1 << (Mantissa - 2)); }
};

using half = asim::Float<5, 10>;
using float16_t = half;
using float32_t = float;
using bfloat16_t = asim::Float<8, 7>;
using fp8_e5m2_t = asim::Float<5, 2>;
using fp8_e4m3fn_t = asim::Float<4, 3, false>;
using int4x2_t = asim::Byte<1>;
using fp4x2_e2m1_t = asim::Byte<10>;
using fp4x2_e1m2_t = asim::Byte<11>;
using fp8_e8m0_t = asim::Byte<14>;
using hifloat8_t = asim::Byte<15>;
using float8_e5m2_t = fp8_e5m2_t;
using float8_e4m3_t = fp8_e4m3fn_t;
using float8_e8m0_t = fp8_e8m0_t;
using float4_e2m1x2_t = fp4x2_e2m1_t;
using float4_e1m2x2_t = fp4x2_e1m2_t;
using int4b_t = asim::Nibble;
using int4_t = int4x2_t;
using complex32 = asim::Complex<half>;
using complex64 = asim::Complex<float>;

namespace AscendC {
using ::complex32, ::complex64, ::int4b_t, ::fp8_e8m0_t;
using asim::Complex;
}

namespace asim {

// A type's asim_dtype, or -1.
template <typename T>
constexpr int code_of = std::is_same_v<T, bool> ? 0
                        : std::is_integral_v<T> ? (std::is_signed_v<T> ? 2 : 6) + __builtin_ctz(sizeof(T))
                                                : -1;
template <typename T> constexpr int code_of<const T> = code_of<T>;
template <typename T> constexpr int code_of<volatile T> = code_of<T>;
template <int Code> constexpr int code_of<Byte<Code>> = Code;
template <> inline constexpr int code_of<void> = -1;
template <> inline constexpr int code_of<Nibble> = code_of<int4x2_t>;
template <> inline constexpr int code_of<fp8_e4m3fn_t> = 12;
template <> inline constexpr int code_of<fp8_e5m2_t> = 13;
template <> inline constexpr int code_of<half> = 16;
template <> inline constexpr int code_of<bfloat16_t> = 17;
template <> inline constexpr int code_of<float> = 18;
template <> inline constexpr int code_of<double> = 19;
template <> inline constexpr int code_of<complex32> = 20;
template <> inline constexpr int code_of<complex64> = 21;

template <typename T>
constexpr int bits_of = code_of<T> == 1 || code_of<T> == 10 || code_of<T> == 11 ? 4 : 8 * sizeof(T);

// tensors.h has the proxy that `tensor(index)` returns.
template <typename Tensor, typename T> struct Element;
template <typename Tensor, typename T> struct NumberOf<Element<Tensor, T>> { using Type = T; };

}  // namespace asim
