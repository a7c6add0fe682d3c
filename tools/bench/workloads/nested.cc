// Only ever compiled: each level of a template's recursion is a dozen frames in the compiler.
#include <utility>

template <int Depth, int Kind> struct Nested {
	static constexpr long value = Nested<Depth - 1, Kind>::value + Depth;
};

template <int Kind> struct Nested<0, Kind> {
	static constexpr long value = Kind;
};

template <int... Kinds> long sum(std::integer_sequence<int, Kinds...>)
{
	const long values[] = { Nested<200, Kinds>::value... };

	return values[0];
}

int main()
{
	return sum(std::make_integer_sequence<int, 300>()) == 0;
}
