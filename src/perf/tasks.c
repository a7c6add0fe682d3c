#include "perf/tasks.h"

#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/search.h"

/* Only code counts, of which processes have hundreds of mappings. */
#define MAX_MAPPINGS_OF_PROCESS 65536
#define MAX_MAPPINGS (16 << 20)

static void release(struct perf_tasks *tasks, struct address_map *map)
{
	if (!map || --map->users)
		return;
	tasks->mapping_count -= map->mappings.size;
	vector_deinit(&map->mappings);
	free(map);
}

void perf_tasks_deinit(struct perf_tasks *tasks)
{
	vector_for_each(map, &tasks->map_of_process)
		release(tasks, *map);
	vector_deinit(&tasks->map_of_process);
	vector_deinit(&tasks->comm_of_thread);
	intern_deinit(&tasks->tids);
	intern_deinit(&tasks->pids);
	intern_deinit(&tasks->comms);
}

static uint32_t *comm_slot(struct perf_tasks *tasks, int32_t tid)
{
	uint32_t id = intern_add(&tasks->tids, &tid, sizeof(tid));

	if (id == tasks->comm_of_thread.size)
		vector_push(&tasks->comm_of_thread,
			    intern_add_string(&tasks->comms, tid ? "" : "swapper"));
	return &tasks->comm_of_thread.items[id];
}

void perf_tasks_set_comm(struct perf_tasks *tasks, int32_t tid, const char *comm)
{
	*comm_slot(tasks, tid) = intern_add_string(&tasks->comms, comm);
}

uint32_t perf_tasks_comm(struct perf_tasks *tasks, int32_t tid)
{
	return *comm_slot(tasks, tid);
}

void perf_tasks_inherit_comm(struct perf_tasks *tasks, int32_t tid, int32_t parent_tid)
{
	uint32_t comm = perf_tasks_comm(tasks, parent_tid);

	*comm_slot(tasks, tid) = comm;
}

static struct address_map **map_slot(struct perf_tasks *tasks, int32_t pid)
{
	uint32_t id = intern_add(&tasks->pids, &pid, sizeof(pid));

	if (id == tasks->map_of_process.size)
		vector_push(&tasks->map_of_process, NULL);
	return &tasks->map_of_process.items[id];
}

static void set_map(struct perf_tasks *tasks, int32_t pid, struct address_map *map)
{
	struct address_map **slot = map_slot(tasks, pid);

	if (map)
		map->users++;
	release(tasks, take_leaving(*slot, map));
}

void perf_tasks_inherit_map(struct perf_tasks *tasks, int32_t pid, int32_t parent_pid)
{
	set_map(tasks, pid, *map_slot(tasks, parent_pid));
}

void perf_tasks_clear_map(struct perf_tasks *tasks, int32_t pid)
{
	set_map(tasks, pid, NULL);
}

const struct address_map *perf_tasks_map(struct perf_tasks *tasks, int32_t pid)
{
	static const struct address_map empty;

	return *map_slot(tasks, pid) ?: &empty;
}

static struct address_map *own_map(struct perf_tasks *tasks, int32_t pid)
{
	struct address_map *shared = *map_slot(tasks, pid);

	if (shared && shared->users == 1)
		return shared;

	struct address_map *map = xcalloc(1, sizeof(*map));

	for (size_t i = 0; shared && i < shared->mappings.size; i++)
		vector_push(&map->mappings, shared->mappings.items[i]);
	tasks->mapping_count += map->mappings.size;
	set_map(tasks, pid, map);
	return map;
}

static size_t first_ending_after(const struct address_map *map, uint64_t address)
{
	return partition_point(i, 0, map->mappings.size, map->mappings.items[i].end <= address);
}

bool perf_tasks_add_mapping(struct perf_tasks *tasks, int32_t pid, struct code_mapping mapping)
{
	struct address_map *map = own_map(tasks, pid);
	size_t size = map->mappings.size, first = first_ending_after(map, mapping.start), count = 0;
	size_t end = partition_point(i, first, size, map->mappings.items[i].start < mapping.end);
	struct code_mapping parts[3];

	vector_reserve(&map->mappings, size + ARRAY_SIZE(parts));

	struct code_mapping *items = map->mappings.items;

	if (first < end && items[first].start < mapping.start)
		parts[count++] = (struct code_mapping){ items[first].start, mapping.start,
							items[first].bias };
	parts[count++] = mapping;
	if (first < end && items[end - 1].end > mapping.end)
		parts[count++] = (struct code_mapping){ mapping.end, items[end - 1].end,
							items[end - 1].bias };
	memmove(items + first + count, items + end, (size - end) * sizeof(*items));
	memcpy(items + first, parts, count * sizeof(*items));
	map->mappings.size += count - (end - first);
	tasks->mapping_count += count - (end - first);
	return map->mappings.size <= MAX_MAPPINGS_OF_PROCESS &&
	       tasks->mapping_count <= MAX_MAPPINGS;
}

uint64_t address_map_frame(const struct address_map *map, uint64_t address)
{
	size_t index = first_ending_after(map, address);

	if (index == map->mappings.size || address < map->mappings.items[index].start)
		return FRAME_UNKNOWN;
	return address + map->mappings.items[index].bias;
}
