/* A library whose tables say that it is the HotSpot of Java 99. */
#include <stddef.h>
#include <stdint.h>
#include <time.h>

struct entry {
	const char *type, *field, *field_type;
	int32_t is_static;
	uint64_t offset;
	const void *address;
};

static const int32_t threads = 1, version = 99;
static const struct entry entries[] = {
	{ "Threads", "_number_of_threads", "int", 1, 0, &threads },
	{ "Abstract_VM_Version", "_vm_major_version", "int", 1, 0, &version },
	{ 0 },
};

const struct entry *gHotSpotVMStructs = entries;
uint64_t gHotSpotVMStructEntryArrayStride = sizeof(struct entry);
uint64_t gHotSpotVMStructEntryTypeNameOffset = offsetof(struct entry, type);
uint64_t gHotSpotVMStructEntryFieldNameOffset = offsetof(struct entry, field);
uint64_t gHotSpotVMStructEntryTypeStringOffset = offsetof(struct entry, field_type);
uint64_t gHotSpotVMStructEntryIsStaticOffset = offsetof(struct entry, is_static);
uint64_t gHotSpotVMStructEntryOffsetOffset = offsetof(struct entry, offset);
uint64_t gHotSpotVMStructEntryAddressOffset = offsetof(struct entry, address);

int JNI_CreateJavaVM(void);

int JNI_CreateJavaVM(void)
{
	while (clock() < CLOCKS_PER_SEC / 2) {
		for (volatile int i = 0; i < 100000; i++)
			;
	}
	return 0;
}
