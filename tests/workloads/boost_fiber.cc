// Works in a fiber of Boost.Context.
#include "spin.h"
#include <boost/context/fiber.hpp>

extern "C" KEEP void fiber_work(void)
{
	SPIN(200);
}

int main()
{
	boost::context::fiber([](boost::context::fiber &&caller) {
		fiber_work();
		return std::move(caller);
	}).resume();
}
