#include "report/system_code.h"

#include "base/alloc.h"
#include "base/text.h"

#define BINARIES                                                                           \
	"^((ld|ld-linux.*|ld-musl.*|libc|libc.musl.*|libm|libmvec|libpthread|libdl|librt|" \
	"libgcc_s|libstdc\\+\\+|libc\\+\\+(abi)?|libstd|libpython[0-9.t]*|libjvm|libjli|"  \
	"libjava|libnode|libruby|libphp[0-9.]*|libperl)(-[0-9a-f.]+)?\\.so.*|"             \
	"(python|ruby|php|php-fpm|perl|java|node)[0-9.t]*|\\[vdso\\])$"
#define NAMES                                                                               \
	"^(<?&?(mut )?(std|core|alloc|hashbrown|__gnu_cxx|__cxxabiv1)::|(void|auto) std::|" \
	"(java|javax|jdk|sun|com\\.sun)\\.|__rust|__rdl_|operator (new|delete))|@plt$"
#define GO_PACKAGES                                                                            \
	"^(archive|bufio|bytes|cmp|compress|container|context|crypto|database|encoding|"       \
	"errors|fmt|hash|html|internal|io|iter|log|maps|math|mime|net|os|path|reflect|regexp|" \
	"runtime|slices|sort|strconv|strings|sync|syscall|testing|text|time|unicode|vendor)[./]"
#define SOURCES                                                                        \
	"^(/usr/include/|/rustc/|node:|<frozen |<internal:|/usr/share/perl/)|"         \
	"/include/c\\+\\+/|/library/(std|core|alloc)/src/|/lib(64)?/python3[0-9.t]*/|" \
	"/lib/ruby/|/perl-base/|/core_perl/|/perl/5[0-9.]*/"
/* What users install lies in the same trees. */
#define ADDED_PACKAGES "/(site-packages|dist-packages|gems|vendor_ruby|site_ruby)/"

bool is_start_up_code(const char *name)
{
	static const char *const names[] = { "_start",	       "clone",
					     "clone3",	       "__clone",
					     "__clone3",       "start_thread",
					     "thread_start",   "libc_start_main_stage2",
					     "runtime.goexit", "runtime.main" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strcmp(name, names[i]))
			return true;
	}
	return starts_with(name, "__libc_start_");
}

static void compile(regex_t *compiled, const char *pattern)
{
	if (regcomp(compiled, pattern, REG_EXTENDED | REG_NOSUB))
		must_have(NULL);
}

static bool matches(const regex_t *compiled, const char *text)
{
	return !regexec(compiled, text, 0, NULL, 0);
}

void system_code_init(struct system_code *code)
{
	compile(&code->binaries, BINARIES);
	compile(&code->names, NAMES);
	compile(&code->go_packages, GO_PACKAGES);
	compile(&code->sources, SOURCES);
	compile(&code->added_packages, ADDED_PACKAGES);
}

void system_code_deinit(struct system_code *code)
{
	regfree(&code->binaries);
	regfree(&code->names);
	regfree(&code->go_packages);
	regfree(&code->sources);
	regfree(&code->added_packages);
}

bool system_code_has_mapping(const struct system_code *code, const struct profile_mapping *mapping)
{
	return mapping->kind == CODE_KERNEL || (mapping->kind == CODE_USER && !mapping->language &&
						matches(&code->binaries, basename(mapping->path)));
}

bool system_code_has_function(const struct system_code *code,
			      const struct profile_function *function)
{
	const char *suffix = strrchr(function->file, '.') ?: "";
	bool is_go = !strcmp(suffix, ".go") || !strcmp(suffix, ".s");

	return is_start_up_code(function->name) || matches(&code->names, function->name) ||
	       (is_go ? matches(&code->go_packages, function->name)
		      : matches(&code->sources, function->file) &&
				!matches(&code->added_packages, function->file));
}
