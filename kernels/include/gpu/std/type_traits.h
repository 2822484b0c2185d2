// The parts of <type_traits> that kernels use. Names are written `std::` so that they mean the
// compiler's own where it has them.
#pragma once

namespace __dialect_std {

template <class _T, _T _Value> struct integral_constant {
    static constexpr _T value = _Value;
    using value_type = _T;
    using type = integral_constant;
    __device__ constexpr operator _T() const { return _Value; }
    __device__ constexpr _T operator()() const { return _Value; }
};
template <bool _Value> using bool_constant = std::integral_constant<bool, _Value>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <class...> using void_t = void;
template <class _T> __device__ _T &&declval() noexcept;

template <bool _If, class _T = void> struct enable_if : __dialect::when<_If, _T> {};
template <bool _If, class _T = void> using enable_if_t = __dialect::only_if<_If, _T>;
template <bool _If, class _A, class _B> struct conditional : __dialect::choice<_If, _A, _B> {};
template <bool _If, class _A, class _B> using conditional_t = __dialect::either<_If, _A, _B>;

#define __DIALECT_TRANSFORM(name, ...)                             \
    template <class _T> struct name { using type = __VA_ARGS__; }; \
    template <class _T> using name##_t = typename name<_T>::type;
#define __DIALECT_CASE(name, from, to) template <class _T> struct name<from> { using type = to; };

__DIALECT_TRANSFORM(type_identity, _T)
__DIALECT_TRANSFORM(add_const, const _T)
__DIALECT_TRANSFORM(remove_const, _T)
__DIALECT_CASE(remove_const, const _T, _T)
__DIALECT_TRANSFORM(remove_volatile, _T)
__DIALECT_CASE(remove_volatile, volatile _T, _T)
__DIALECT_TRANSFORM(remove_cv, remove_const_t<remove_volatile_t<_T>>)
__DIALECT_TRANSFORM(remove_reference, _T)
__DIALECT_CASE(remove_reference, _T &, _T)
__DIALECT_CASE(remove_reference, _T &&, _T)
__DIALECT_TRANSFORM(remove_cvref, remove_cv_t<remove_reference_t<_T>>)
__DIALECT_TRANSFORM(add_pointer, remove_reference_t<_T> *)
__DIALECT_TRANSFORM(remove_pointer, _T)
__DIALECT_CASE(remove_pointer, _T *, _T)
__DIALECT_CASE(remove_pointer, _T *const, _T)
__DIALECT_CASE(remove_pointer, _T *__restrict__, _T)
template <class _T> __device__ type_identity<_T> __by_value(_T);
__DIALECT_TRANSFORM(decay, typename decltype(__by_value(std::declval<_T>()))::type)
template <> struct decay<void> { using type = void; };
__DIALECT_TRANSFORM(underlying_type, __underlying_type(_T))

template <class _T, class _First, class... _Rest>
struct __of_size : conditional_t<sizeof(_T) == sizeof(_First), type_identity<_First>,
                                 __of_size<_T, _Rest..., void>> {};
template <class _T, class _Long, class _LongLong>
using __of_rank = conditional_t<__dialect::one_of<remove_cv_t<_T>, long, unsigned long>::value,
                                _Long, _LongLong>;
__DIALECT_TRANSFORM(make_signed,
                    typename __of_size<_T, signed char, short, int, __of_rank<_T, long, long long>>::type)
__DIALECT_TRANSFORM(make_unsigned,
                    typename __of_size<_T, unsigned char, unsigned short, unsigned,
                                       __of_rank<_T, unsigned long, unsigned long long>>::type)
#undef __DIALECT_TRANSFORM
#undef __DIALECT_CASE

template <class _T, class... _Rest> struct common_type : decay<_T> {};
template <class _A, class _B, class... _Rest>
struct common_type<_A, _B, _Rest...>
    : common_type<decltype(true ? std::declval<_A>() : std::declval<_B>()), _Rest...> {};
template <class... _T> using common_type_t = typename common_type<_T...>::type;

template <class _A, class _B> struct is_same : bool_constant<__dialect::same<_A, _B>::value> {};
template <class _A, class _B> constexpr bool is_same_v = __dialect::same<_A, _B>::value;
template <class _A, class _B> struct is_base_of : bool_constant<__is_base_of(_A, _B)> {};
template <class _A, class _B> constexpr bool is_base_of_v = __is_base_of(_A, _B);
template <class _A, class _B> struct is_convertible : bool_constant<__is_convertible_to(_A, _B)> {};
template <class _A, class _B> constexpr bool is_convertible_v = __is_convertible_to(_A, _B);

template <class _T, bool _Number> struct __has_negatives : false_type {};
template <class _T> struct __has_negatives<_T, true> : bool_constant<(_T(-1) < _T(1))> {};

#define __DIALECT_PROPERTY(name, ...)                                  \
    template <class _T> struct name : bool_constant<(__VA_ARGS__)> {}; \
    template <class _T> constexpr bool name##_v = name<_T>::value;
__DIALECT_PROPERTY(is_void, is_same_v<remove_cv_t<_T>, void>)
__DIALECT_PROPERTY(is_integral, __dialect::integer<remove_cv_t<_T>>::value)
__DIALECT_PROPERTY(is_floating_point, __dialect::one_of<remove_cv_t<_T>, float, double>::value)
__DIALECT_PROPERTY(is_arithmetic, __dialect::number<remove_cv_t<_T>>::value)
__DIALECT_PROPERTY(is_signed, __has_negatives<_T, is_arithmetic_v<_T>>::value)
__DIALECT_PROPERTY(is_unsigned, is_arithmetic_v<_T> && !is_signed_v<_T>)
__DIALECT_PROPERTY(is_const, !is_same_v<_T, remove_const_t<_T>>)
__DIALECT_PROPERTY(is_reference, !is_same_v<_T, remove_reference_t<_T>>)
__DIALECT_PROPERTY(is_pointer, !is_same_v<_T, remove_pointer_t<_T>>)
__DIALECT_PROPERTY(is_enum, __is_enum(_T))
__DIALECT_PROPERTY(is_class, __is_class(_T))
__DIALECT_PROPERTY(is_empty, __is_empty(_T))
__DIALECT_PROPERTY(is_trivial, __is_trivial(_T))
__DIALECT_PROPERTY(is_trivially_copyable, __is_trivially_copyable(_T))
__DIALECT_PROPERTY(is_standard_layout, __is_standard_layout(_T))
#undef __DIALECT_PROPERTY

} // namespace __dialect_std
