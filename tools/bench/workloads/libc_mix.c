/* Spends its time all over the C library, in two threads, until it is killed. */
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORDS 2000

static int compare(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static void *work(void *unused)
{
	char *words[WORDS], text[64];
	regex_t pattern;

	while (regcomp(&pattern, "^[0-9]+\\.[0-9]*7.* [a-f]+", REG_EXTENDED) == 0) {
		for (int i = 0; i < WORDS; i++) {
			snprintf(text, sizeof(text), "%.9g %x", pow(i, 1.7) + sin(i), i * 7919);
			words[i] = strdup(text);
		}
		qsort((void *)words, WORDS, sizeof(*words), compare);
		for (int i = 0; i < WORDS; i++) {
			if (regexec(&pattern, words[i], 0, NULL, 0))
				printf("%f\n", strtod(words[i], NULL));
			free(words[i]);
		}
		regfree(&pattern);
	}
	return unused;
}

int main(void)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, work, NULL) || work(NULL);
}
