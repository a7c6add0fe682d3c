#include "symbolize/object_names.h"

#include "symbolize/frame_names.h"

void object_name_offsets(struct profile_builder *builder, struct object_file *object,
			 const char *path, bool source_lines, const uint64_t *offsets, size_t count,
			 uint32_t *frames)
{
	struct frame_names names = { .builder = builder, .source_lines = source_lines };
	struct code_file file = { .number = FILE_FIRST,
				  .path = (char *)path,
				  .object = object,
				  .cfi = object->elf && !object->elf->lacks_code ? cfi_new(object)
										 : NULL,
				  .binary = binary_new(object) };
	struct closed_files closed = { 0 };

	vector_push(&closed.files, &file);
	for (size_t i = 0; i < count; i++)
		vector_push(&closed.frames, file_frame(file.number, frame_offset(offsets[i])));
	frame_names_add_closed(&names, &closed, 0);
	for (size_t i = 0; i < count; i++)
		frames[i] = names.of_closed_files.items[i].frame;
	frame_names_deinit(&names);
	vector_deinit(&closed.files);
	vector_deinit(&closed.frames);
	binary_free(file.binary);
	cfi_free(file.cfi);
}
