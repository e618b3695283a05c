// Shapes, strides and coordinates. Each is a tuple, which may nest.
#pragma once

namespace asim {

template <typename T>
constexpr auto elements_in(const T& shape)
{
    if constexpr (!AscendC::Std::is_tuple_v<T>) return shape;
    else return std::apply([](const auto&... axes) { return (1 * ... * elements_in(axes)); }, shape);
}

// From axis `First` on. One number for several axes is split over them, the first axis varying fastest.
template <size_t First = 0, typename C, typename Sizes, typename Steps>
constexpr auto offset_of(const C& at, const Sizes& shape, const Steps& stride)
{
    if constexpr (!AscendC::Std::is_tuple_v<Sizes>) {
        return at * stride;
    } else {
        const auto within = [&](const auto& part) { return offset_of(part, std::get<First>(shape), std::get<First>(stride)); };
        constexpr bool is_split = AscendC::Std::is_tuple_v<C>, is_last = First + 1 == std::tuple_size_v<Sizes>;
        if constexpr (is_split && is_last) return within(std::get<First>(at));
        else if constexpr (is_split) return within(std::get<First>(at)) + offset_of<First + 1>(at, shape, stride);
        else if constexpr (is_last) return within(at);
        else {
            const auto size = elements_in(std::get<First>(shape));
            return within(at % size) + offset_of<First + 1>(at / size, shape, stride);
        }
    }
}

}  // namespace asim

namespace AscendC {

template <typename... Axes> using Shape = Std::tuple<Axes...>;
template <typename... Axes> using Stride = Std::tuple<Axes...>;
template <typename... Axes> using Coord = Std::tuple<Axes...>;
template <typename... Axes> constexpr Shape<Axes...> MakeShape(const Axes&... axes) { return Shape<Axes...>(axes...); }
template <typename... Axes> constexpr Stride<Axes...> MakeStride(const Axes&... axes) { return Stride<Axes...>(axes...); }
template <typename... Axes> constexpr Coord<Axes...> MakeCoord(const Axes&... axes) { return Coord<Axes...>(axes...); }

template <typename Sizes, typename Steps>
class Layout {
public:
    constexpr Layout(const Sizes& shape = {}, const Steps& stride = {}) : sizes(shape), steps(stride) {}
    template <size_t... Axes> constexpr auto GetShape() const { return chosen<Axes...>(sizes); }
    template <size_t... Axes> constexpr auto GetStride() const { return chosen<Axes...>(steps); }
    template <typename C> constexpr auto operator()(const C& at) const { return asim::offset_of(at, sizes, steps); }

private:
    template <size_t... Axes, typename Tuple>
    static constexpr auto chosen(const Tuple& all)
    {
        if constexpr (sizeof...(Axes) == 0) return all;
        else return std::make_tuple(std::get<Axes>(all)...);
    }
    Sizes sizes;
    Steps steps;
};

template <typename Sizes, typename Steps>
constexpr Layout<Sizes, Steps> MakeLayout(const Sizes& shape, const Steps& stride) { return {shape, stride}; }

template <typename C, typename Sizes, typename Steps>
constexpr auto Crd2Idx(const C& at, const Sizes& shape, const Steps& stride) { return asim::offset_of(at, shape, stride); }
template <typename C, typename Sizes, typename Steps>
constexpr auto Crd2Idx(const C& at, const Layout<Sizes, Steps>& layout) { return layout(at); }

}  // namespace AscendC
