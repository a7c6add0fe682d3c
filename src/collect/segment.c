#include "collect/segment.h"

struct code_file code_file_unshelve(const struct code_file *file)
{
	struct object_file *object = shelved_file_open(file->shelved);

	return (struct code_file){ .number = file->number,
				   .path = file->path,
				   .object = object,
				   .cfi = object ? cfi_new(object) : NULL };
}

void code_file_close(struct code_file *unshelved)
{
	cfi_free(take(unshelved->cfi));
	object_file_free(take(unshelved->object));
}

void code_file_free(struct code_file *file)
{
	code_file_close(file);
	shelved_file_free(file->shelved);
	free(file->path);
	free(file);
}

static int compare_files(const void *left, const void *right)
{
	const struct code_file *const *a = left, *const *b = right;

	return compare_numbers((*a)->number, (*b)->number);
}

void code_files_sort(code_file_list *files)
{
	vector_sort(files, compare_files);
}

struct code_file *code_file_find(const code_file_list *files, uint32_t number)
{
	const struct code_file *key = &(struct code_file){ .number = number };
	struct code_file **found =
		files->size ? bsearch(&key, files->items, files->size, sizeof(key), compare_files)
			    : NULL;

	return found ? *found : NULL;
}

void segment_free(struct segment *segment)
{
	if (!segment)
		return;
	aggregate_deinit(&segment->aggregate);
	vector_deinit(&segment->files);
	runtime_codes_free(segment->codes);
	free(segment);
}
