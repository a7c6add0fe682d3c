/* libFuzzer's entry, which runs the target in $FUZZ_TARGET. See tools/fuzz. */
#include <stdlib.h>

#include "targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static fuzz_target *target;

	target = target ?: target_named(getenv("FUZZ_TARGET"));
	target(data, size);
	return 0;
}
