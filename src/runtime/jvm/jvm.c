/* Recognising HotSpot. */
#include "base/alloc.h"
#include "runtime/copied_code.h"

static void detect(const struct elf_file *elf __attribute__((unused)),
		   struct detection *found __attribute__((unused)))
{
}

const struct runtime_ops jvm_runtime = {
	.language = LANGUAGE_JAVA,
	.file_names = "libjvm.so",
	.marker = "gHotSpotVMStructs",
	.detect = detect,
	.naming = &copied_code_naming,
};
