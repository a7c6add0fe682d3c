#include "profile/language.h"

#define FOR_EACH_LANGUAGE(X)              \
	X(PYTHON, "python", "py")         \
	X(JAVA, "java", "java")           \
	X(JAVASCRIPT, "javascript", "js") \
	X(RUBY, "ruby", "rb")             \
	X(PHP, "php", "php")              \
	X(PERL, "perl", "pl")

#define NAME(LANGUAGE, name, tag) [LANGUAGE_##LANGUAGE] = (name),
#define MARK(LANGUAGE, name, tag) [LANGUAGE_##LANGUAGE] = "[" tag "] ",
#define SUFFIX(LANGUAGE, name, tag) [LANGUAGE_##LANGUAGE] = "_[" tag "]",

const char *const language_names[LANGUAGE_COUNT] = { "", FOR_EACH_LANGUAGE(NAME) };
const char *const language_marks[LANGUAGE_COUNT] = { FOR_EACH_LANGUAGE(MARK) };
const char *const language_suffixes[LANGUAGE_COUNT] = { FOR_EACH_LANGUAGE(SUFFIX) };
