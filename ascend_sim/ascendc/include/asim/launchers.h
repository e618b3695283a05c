// The aclrtlaunch_NAME functions that the vendor's build generates. launchers.py defines one beside each kernel.
#pragma once

#include <tuple>

#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel

// The text of aclrtlaunch_NAME.h. The kernel's file converts the arguments, since only it knows their types.
#define ASIM_LAUNCHER(name)                                                                           \
    extern "C" uint32_t asim_aclrtlaunch_##name(::asim::Blocks, void*, const ::asim::Given*, int);    \
    template <typename... Arguments>                                                                  \
    uint32_t aclrtlaunch_##name(::asim::Blocks blocks, void* stream, const Arguments&... arguments)   \
    {                                                                                                 \
        const ::asim::Given given[] = {arguments..., 0};                                              \
        return asim_aclrtlaunch_##name(blocks, stream, given, sizeof...(Arguments));                  \
    }

namespace asim {

// A count that records the line of the launch.
struct Blocks {
    uint32_t count;
    Site site;
    Blocks(uint32_t count, ASIM_SITE) : count(count), site(site) {}
};

// An argument of any type. The host passes a struct by its address.
struct Given {
    const void* address = nullptr;
    long double number = 0;  // wide enough for every 64-bit integer

    template <typename T>
    Given(const T& value)
    {
        if constexpr (std::is_pointer_v<std::decay_t<T>> || std::is_null_pointer_v<T>) address = (const void*)value;
        else if constexpr (std::is_class_v<T> && !is_small_float<T>) address = &value;
        else number = static_cast<long double>(value);
    }

    template <typename T>
    T as(const Site& site) const
    {
        if constexpr (std::is_pointer_v<T>) return (T)address;
        else if constexpr (std::is_floating_point_v<T> || is_small_float<T>) return T(number);
        else if constexpr (!std::is_class_v<T>) return number < 0 ? T(int64_t(number)) : T(uint64_t(number));
        else {
            if (!address) ask_host(site, "refuse", "invalid-call", "a kernel's struct is passed by its host address");
            return *static_cast<const T*>(address);
        }
    }
};

template <typename... Parameters>
std::tuple<std::conditional_t<std::is_class_v<Parameters> && !is_small_float<Parameters>, void*, Parameters>...>
passed_types(void (*)(Parameters...));
template <typename Kernel, size_t at>
using Passed = std::tuple_element_t<at, decltype(passed_types(Kernel()))>;

template <typename Start, typename... Parameters>
uint32_t launch_given(Start launcher, void (*)(Parameters...), Blocks blocks, void* stream, const Given* given, int count)
{
    if (count != sizeof...(Parameters))
        ask_host(blocks.site, "refuse", "invalid-call", "this launch passes more or fewer arguments than its kernel takes");
    std::tuple<std::decay_t<Parameters>...> arguments{given++->as<std::decay_t<Parameters>>(blocks.site)...};
    std::apply(launcher.over(blocks.count, 0, stream, blocks.site), arguments);
    return 0;
}

}  // namespace asim
