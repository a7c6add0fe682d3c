// C++ allocations, one of which fails unless there is an argument.
#include <cstdio>
#include <new>

#define KEEP extern "C" __attribute__((noinline, noipa))

struct alignas(256) page {
	char bytes[4096];
};

static void *volatile sink;
static volatile size_t too_much = 1UL << 60;

KEEP void is_refused()
{
	try {
		sink = new char[too_much];
	} catch (const std::bad_alloc &) {
		puts("caught");
	}
}

KEEP void keeps()
{
	sink = new char[5000];
	sink = new page;
	sink = new (std::nothrow) long[100];
}

KEEP void deletes()
{
	sink = new char[3000];
	delete[] static_cast<char *>(sink);
	sink = new page;
	delete static_cast<page *>(sink);
}

int main(int argc, char **)
{
	if (argc == 1)
		is_refused();
	keeps();
	deletes();
}
