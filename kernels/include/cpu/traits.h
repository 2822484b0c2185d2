// The little of <type_traits> and <bit> that these headers need.
#pragma once

namespace __async_hip {

// Keeps a parameter out of deduction, so that `atomicAdd(&an_unsigned, 1)` compiles.
template <class T> struct Identity { using Type = T; };
template <class T> using Operand = typename Identity<T>::Type;

template <bool condition, class T = int> struct Enable {};
template <class T> struct Enable<true, T> { using Type = T; };
template <bool condition, class T = int> using If = typename Enable<condition, T>::Type;

template <class A, class B> constexpr bool is_same = false;
template <class T> constexpr bool is_same<T, T> = true;

template <class T, class = int> constexpr bool is_integer = false;
template <class T> constexpr bool is_integer<T, If<!__is_class(T) && sizeof(T() % 2)>> = true;

// For a `static_assert` that fails only where a template is used.
template <class...> constexpr bool never = false;

template <class To, class From> constexpr To bit_cast(From value) {
    return __builtin_bit_cast(To, value);
}

}  // namespace __async_hip
