// Inlined functions whose names need their scopes.
#define INLINE inline __attribute__((always_inline))

static volatile int sink;

namespace geo
{
template <typename T> struct Grid {
	INLINE void relax(T value)
	{
		sink = value;
	}
};

namespace
{
struct Hidden {
	void step();
};

INLINE void Hidden::step()
{
	sink = 2;
}
} // namespace

static INLINE void local()
{
	sink = 3;
}

__attribute__((noinline)) void run(int value)
{
	Grid<int>().relax(value);
	Hidden().step();
	local();
	// clang-format off
	[value]() __attribute__((always_inline)) { sink = value + 4; }();
	// clang-format on
}
} // namespace geo

int main(int argc, char **)
{
	geo::run(argc);
}
