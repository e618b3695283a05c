// Type traits, and AscendC::Std.
#pragma once

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

namespace AscendC {

namespace Std {

using std::tuple, std::get, std::make_tuple, std::tie, std::forward_as_tuple, std::tuple_size, std::tuple_size_v;
using std::tuple_element, std::tuple_element_t, std::ignore, std::declval, std::forward, std::move, std::abs, std::sqrt;
using std::integer_sequence, std::index_sequence, std::make_integer_sequence, std::make_index_sequence;
using std::integral_constant, std::bool_constant, std::true_type, std::false_type;
using std::enable_if, std::enable_if_t, std::conditional, std::conditional_t, std::decay, std::decay_t;
using std::is_same, std::is_same_v, std::is_base_of, std::is_base_of_v, std::is_convertible, std::is_convertible_v;
using std::is_void, std::is_void_v, std::is_const, std::is_const_v, std::is_pointer, std::is_pointer_v;
using std::is_reference, std::is_reference_v, std::is_array, std::is_array_v, std::is_class, std::is_class_v;
using std::is_union, std::is_union_v, std::is_function, std::is_function_v;
using std::is_lvalue_reference, std::is_lvalue_reference_v, std::is_rvalue_reference, std::is_rvalue_reference_v;
using std::remove_cv, std::remove_cv_t, std::remove_const, std::remove_const_t, std::remove_volatile, std::remove_volatile_t;
using std::remove_pointer, std::remove_pointer_t, std::remove_reference, std::remove_reference_t;
using std::remove_extent, std::remove_extent_t, std::add_pointer, std::add_pointer_t;
using std::add_const, std::add_const_t, std::add_volatile, std::add_volatile_t, std::add_cv, std::add_cv_t;
using std::add_lvalue_reference, std::add_lvalue_reference_t, std::add_rvalue_reference, std::add_rvalue_reference_t;

template <size_t N> using Int = integral_constant<size_t, N>;
template <typename T> struct remove_cvref : remove_cv<remove_reference_t<T>> {};
template <typename T> using remove_cvref_t = typename remove_cvref<T>::type;
template <typename T, typename U> using IsSame = bool_constant<is_same_v<T, U>>;
template <typename T, typename... Choices> constexpr bool is_one_of_v = (is_same_v<T, Choices> || ...);
template <typename T, typename... Choices> struct is_one_of : bool_constant<is_one_of_v<T, Choices...>> {};

// Unlike the standard's, these two count an Int and a half. Neither counts a bfloat16_t.
template <typename T> struct is_integral : std::is_integral<T> {};
template <typename T, T value> struct is_integral<integral_constant<T, value>> : true_type {};
template <typename T> constexpr bool is_integral_v = is_integral<T>::value;
template <typename T> constexpr bool is_floating_point_v = std::is_floating_point_v<T> || is_same_v<remove_cv_t<T>, half>;
template <typename T> struct is_floating_point : bool_constant<is_floating_point_v<T>> {};

template <typename T, typename = void> constexpr bool is_tuple_v = false;
template <typename T> constexpr bool is_tuple_v<T, std::void_t<decltype(tuple_size<T>::value)>> = true;
template <typename T> struct is_tuple : bool_constant<is_tuple_v<T>> {};
template <auto n, typename T, typename = remove_cvref_t<T>> struct is_constant : false_type {};
template <auto n, typename T, typename U, U value>
struct is_constant<n, T, integral_constant<U, value>> : bool_constant<n == value> {};

template <typename T, typename U> constexpr auto min(const T& a, const U& b) { return a < b ? a : b; }
template <typename T, typename U> constexpr auto max(const T& a, const U& b) { return a > b ? a : b; }
template <typename T, typename U> constexpr auto ceil_division(T a, U b) { return (a + b - 1) / b; }
template <typename T, typename U> constexpr auto ceil_div(T a, U b) { return (a + b - 1) / b; }
template <typename T, typename U> constexpr auto ceil_align(T a, U b) { return (a + b - 1) / b * b; }

}  // namespace Std

template <bool Value> struct BoolInst : std::bool_constant<Value> { using Type = BoolInst; };
using TrueType = BoolInst<true>;
using FalseType = BoolInst<false>;
template <typename T, typename U> struct IsSameType : BoolInst<std::is_same_v<T, U>> {};
template <bool Condition, typename T, typename U> struct Conditional : std::conditional<Condition, T, U> {};

template <typename T, typename... Choices> constexpr bool SupportType() { return Std::is_one_of_v<T, Choices...>; }
template <typename T, int... Sizes> constexpr bool SupportBytes() { return ((sizeof(T) == Sizes) || ...); }
template <auto Value, auto... Choices> constexpr bool SupportEnum() { return ((Value == Choices) || ...); }

template <typename T> using PrimT = T;
template <typename T> struct SizeOfBits { static constexpr uint32_t value = asim::bits_of<T>; };
template <typename T> constexpr bool IsHalfByteDataType() { return asim::bits_of<T> == 4; }

}  // namespace AscendC
