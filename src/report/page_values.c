#include "report/page_values.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/base64.h"
#include "base/cleanup.h"
#include "base/gzip_stream.h"

/* Without a "<", no name can end the element that holds it, or open a comment there. */
static int write_without_tags(const char *text, size_t size, void *out)
{
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '<')
			fputs_unlocked("\\u003c", out);
		else
			putc_unlocked(text[i], out);
	}
	return 0;
}

void page_print_json(json_t *value, FILE *out)
{
	json_dump_callback(must_have(value), write_without_tags, out, JSON_COMPACT);
	json_decref(value);
}

static size_t width_for(const number_list *numbers)
{
	uint64_t largest = 0;

	vector_for_each(number, numbers)
		largest = MAX(largest, *number);
	if (largest <= UINT8_MAX)
		return 1;
	return largest <= UINT16_MAX ? 2 : largest <= UINT32_MAX ? 4 : sizeof(double);
}

static void write_number(uint64_t number, size_t width, FILE *out)
{
	double real = number;

	if (width == sizeof(real))
		memcpy(&number, &real, width);
	for (size_t i = 0; i < width; i++)
		putc_unlocked((unsigned char)(number >> 8 * i), out);
}

struct packer {
	char *bytes;
	size_t size;
	FILE *memory, *gzip;
};

static void start_packing(struct packer *packer)
{
	packer->memory = must_have(open_memstream(&packer->bytes, &packer->size));
	packer->gzip = gzip_stream_open(packer->memory);
}

static void print_packed(struct packer *packer, size_t count, size_t width, FILE *out)
{
	if (fclose(packer->gzip) || fclose(packer->memory))
		must_have(NULL);

	auto_mem char *text = base64(packer->bytes, packer->size);

	fprintf(out, "{\"count\":%zu,\"width\":%zu,\"gzip\":\"%s\"}", count, width, text);
	free(packer->bytes);
}

void page_print_packed_json(json_t *value, FILE *out)
{
	auto_mem char *text = must_have(json_dumps(must_have(value), JSON_COMPACT));
	struct packer packer;

	json_decref(value);
	start_packing(&packer);
	fputs(text, packer.gzip);
	print_packed(&packer, strlen(text), 0, out);
}

void page_print_numbers(const number_list *numbers, FILE *out)
{
	size_t width = width_for(numbers);
	struct packer packer;

	start_packing(&packer);
	vector_for_each(number, numbers)
		write_number(*number, width, packer.gzip);
	print_packed(&packer, numbers->size, width, out);
}
