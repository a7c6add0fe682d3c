#include "spin.h"

namespace geo
{
template <class A, class B> struct Pair {
};

template <class T, int N> struct Grid {
	KEEP void relax(int ms)
	{
		SPIN(ms);
	}
};

template <class T> KEEP void reduce(T)
{
	SPIN(40);
}
} // namespace geo

namespace
{
struct Worker {
	KEEP void operator()(int ms) const
	{
		SPIN(ms);
	}
};
} // namespace

int main()
{
	geo::Grid<double, 3>().relax(160);
	geo::Grid<geo::Pair<int, char>, 2>().relax(120);
	Worker()(80);
	geo::reduce(1.0f);
}
