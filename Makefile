# Targets: all (the default), test, test-long, fuzz, lint, format, bench, clean, install, uninstall, deb.

CLANG ?= clang
# SANITIZE=1 builds with ASan, LSan and UBSan. SANITIZE=fuzzer adds libFuzzer's coverage.
# SANITIZE=thread builds with TSan.
ifdef SANITIZE
FUZZING := $(filter fuzzer,$(SANITIZE))
MEMORY_SANITIZERS := address,undefined
THREADS := $(filter thread,$(SANITIZE))
BUILD ?= build/$(if $(FUZZING),fuzz,$(or $(THREADS),sanitized))
CC := $(CLANG)
CFLAGS := -O1 -gline-tables-only -fno-omit-frame-pointer \
	-fsanitize=$(or $(THREADS),$(MEMORY_SANITIZERS)) -fno-sanitize-recover=all \
	$(if $(FUZZING),-fsanitize=fuzzer-no-link)
# Older runtimes crash at random in a position-independent program if vm.mmap_rnd_bits is 32.
LDFLAGS += -no-pie
endif
BUILD ?= build
# Debian and Ubuntu keep bpftool outside an ordinary user's PATH.
BPFTOOL ?= $(shell tools/find-bpftool)
PKG_CONFIG ?= pkg-config
# The distribution's Python, which sees the distribution's pytest.
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
ARCH ?= $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

PACKAGES := libbpf libelf libdw zlib libzstd liblzma jansson libprotobuf-c inih capstone ncursesw
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -Isrc -Iinclude -isystem $(BUILD)/gen \
	-DBPFPROF_VERSION='"$(file <VERSION)"' \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
# libiberty comes after libc, whose functions it would replace: its obstack has another ABI.
LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lunistring -lm -ldl -pthread -lc -liberty
WALKERS := $(wildcard bpf/runtimes/*/walker.h)
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -D__TARGET_ARCH_$(ARCH) -Ibpf -Iinclude -Ivmlinux \
	$(WALKERS:%=-include %) \
	-idirafter /usr/include/$(shell $(CLANG) -print-multiarch 2>/dev/null || $(CC) -dumpmachine)

SOURCES := $(wildcard src/*/*.c src/*/*/*.c)
MESSAGES := $(patsubst %.proto,$(BUILD)/gen/%.pb-c.c,$(notdir $(wildcard src/*/*.proto)))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(MESSAGES:.c=.o)
MAIN := $(BUILD)/src/cli/main.o
LIBRARY := $(BUILD)/libbpfprof.a
SKELETON := $(BUILD)/gen/sampler.skel.h
SKELETON_USERS := $(patsubst %,src/loader/%.c,probe_hooks sampler_load scheduler_hooks skeleton walkers)

# tests/unit/test_*.c and tests/probes/*.c are programs; other files in tests/unit are their helpers.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_HELPERS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))
PROBES := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/probes/*.c))
FUZZ := $(BUILD)/tests/fuzz
FUZZ_TARGETS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %/fuzzer.c %/replay.c,$(wildcard tests/fuzz/*.c)))

.PHONY: all test test-long test-programs fuzz lint lint-format lint-scripts lint-pages format bench clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/bpfprof

$(BUILD)/bpfprof: $(MAIN) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(LIBRARY): $(filter-out $(MAIN),$(OBJECTS))
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/%.o: %.c | $(MESSAGES)
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

vpath %.proto src/profile src/digest
$(BUILD)/gen/%.pb-c.c: %.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/gen/%.o: $(BUILD)/gen/%.c
	$(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/src/cli/main.o $(BUILD)/src/serve/metrics.o: VERSION
$(BUILD)/src/report/assets.o: $(wildcard src/report/page/*)
$(BUILD)/src/serve/files.o: $(wildcard src/serve/page/*)
$(SKELETON_USERS:%.c=$(BUILD)/%.o): $(SKELETON)

# It runs in other programs, so it takes none of our flags, sanitizers or libraries.
$(BUILD)/gen/heap.so: preload/heap.c include/heap_preload.h
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -Iinclude $(WARNINGS) -O2 -fPIC -fno-builtin -fno-stack-protector \
		-fvisibility=hidden -ftls-model=initial-exec -fasynchronous-unwind-tables \
		$(if $(filter aarch64,$(ARCH)),-mno-outline-atomics) -shared -nostdlib -Wl,-Bsymbolic \
		$(filter -fuse-ld=%,$(LDFLAGS)) -o $@ $<
$(BUILD)/src/source/preload.o: $(BUILD)/gen/heap.so

# The same programs, without the runtimes' walkers and with them.
$(BUILD)/bpf/native.o $(BUILD)/bpf/runtimes.o: bpf/sampler.bpf.c $(WALKERS)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -DWITH_RUNTIMES=$(if $(filter runtimes.o,$(@F)),1,0) \
		$(filter-out -Wmissing-prototypes,$(WARNINGS)) -O2 -g -MD -MP -c -o $@ $<

# Linking with bpftool drops the DWARF and keeps the BTF.
$(BUILD)/gen/%.bpf: $(BUILD)/bpf/%.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $@ $<

$(SKELETON): $(BUILD)/gen/native.bpf
	$(BPFTOOL) gen skeleton $< name sampler_bpf >$@

$(BUILD)/src/loader/skeleton.o: $(BUILD)/gen/runtimes.bpf
$(BUILD)/src/loader/skeleton.o $(BUILD)/src/source/preload.o: private SOURCE_FLAGS += -Wa,-I$(BUILD)/gen

$(UNIT_TESTS): %: %.o $(UNIT_HELPERS) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/tests/probes/replay: private LDFLAGS += -Wl,--wrap=decode_buffer,--wrap=runtimes_end_segment
$(PROBES): %: %.o $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(FUZZ)/fuzzer: LDFLAGS += -fsanitize=fuzzer
$(FUZZ)/fuzzer $(FUZZ)/replay: %: %.o $(FUZZ_TARGETS) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

ifeq ($(SANITIZE),thread)
$(BUILD)/bpfprof $(UNIT_TESTS) $(PROBES): $(BUILD)/tests/thread_sanitizer.o
endif

test-programs: $(UNIT_TESTS) $(PROBES) $(FUZZ)/replay

# A file's tests share builds and recordings, so a file stays in one process. One process more than
# there are CPUs fills the time in which tests wait.
TEST_JOBS ?= $(shell expr $$(nproc) + 1)
test-long: TIER := --long
test test-long: all test-programs
	BPFPROF_BUILD=$(abspath $(BUILD)) SANITIZE=$(SANITIZE) $(PYTHON) -m pytest \
		-n $(TEST_JOBS) --maxprocesses 4 --dist loadfile $(TIER) $(TESTS)

fuzz:
	tools/fuzz

bench: all $(BUILD)/tests/probes/replay
	BPFPROF_BUILD=$(abspath $(BUILD)) $(PYTHON) tools/bench $(BENCH)

C_FILES := $(shell find bpf docs include preload vmlinux src tests tools -name '*.[ch]' -o -name '*.cc')
TIDY_STAMPS := $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))
# How far the analyzer follows a function's paths. Its own default, 225000, takes five times as long.
TIDY_NODES ?= 30000

format:
	clang-format -i $(C_FILES)

lint: lint-scripts lint-pages lint-format $(TIDY_STAMPS)

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-scripts:
	tools/lint-scripts

lint-pages:
	tools/lint-pages

$(SKELETON_USERS:%=$(BUILD)/tidy/%.ok): $(SKELETON)
$(BUILD)/tidy/%.ok: TIDY_FLAGS = $(SOURCE_FLAGS) -Itests/workloads
$(BUILD)/tidy/bpf/%.ok: TIDY_FLAGS = $(BPF_FLAGS) -DWITH_RUNTIMES=1
$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(C_FILES)) | $(MESSAGES)
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)
	@touch $@

clean:
	$(RM) -r $(BUILD)

include packaging/install.mk

-include $(wildcard $(BUILD)/bpf/*.d $(BUILD)/src/*/*.d $(BUILD)/src/*/*/*.d $(BUILD)/tests/*/*.d)
