#include "runtime/perf_map/jit_file.h"

#include <sys/param.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/perf_map/jit_parse.h"

/* Also the longest line of a map. */
#define PIECE_BYTES (1 << 20)
/* The kernel stamps files with the time of its last tick. */
#define LONGEST_TICK_NS (10 * NS_PER_MS)
/* stdio flushes multiples of this, wherever a line may end. */
#define STDIO_BLOCK_BYTES 1024
#define READING_SHARE 10

void jit_file_init(struct jit_file *file, bool is_dump)
{
	*file = (struct jit_file){ .fd = -1,
				   .is_dump = is_dump,
				   .spare_cpu_ns = JIT_MAX_READING_NS };
}

void jit_file_deinit(struct jit_file *file)
{
	auto_close int fd = take_fd(file->fd);

	jit_table_deinit(&file->table);
}

bool jit_file_given_up(const struct jit_file *file)
{
	return file->problem == JIT_DAMAGED || file->problem == JIT_TOO_LARGE ||
	       file->problem == JIT_TOO_SLOW || file->problem == JIT_SHARED;
}

static void give_up(struct jit_file *file, enum jit_problem problem)
{
	jit_file_deinit(file);
	file->problem = problem;
}

/* A new snapshot says nothing of when its code came, except that it was after the last one. */
static void start_over(struct jit_file *file)
{
	file->offset = 0;
	file->checksum = file->tail_checksum = 0;
	file->unwritten_ns = file->changed_ns;
	/* A JVM that is asked for its map again and again must not reach the limit. */
	if (jit_table_bytes(&file->table) > JIT_MAX_TABLE_BYTES / 2)
		jit_table_deinit(&file->table);
}

void jit_file_adopt(struct jit_file *file, int fd)
{
	cleanup_fd(&file->fd);
	file->fd = fd;
	file->problem = JIT_FINE;
	fstat(fd, &file->seen);
	start_over(file);
}

int64_t jit_file_written_by(const struct stat *status)
{
	int64_t now = monotonic_ns();
	struct timespec date;

	clock_gettime(CLOCK_REALTIME, &date);

	/* Its writer can set any date. */
	double age = ((double)date.tv_sec - status->st_mtim.tv_sec) * NS_PER_SECOND +
		     (date.tv_nsec - status->st_mtim.tv_nsec) - LONGEST_TICK_NS;

	return age > now ? -1 : now - (int64_t)MAX(age, 0);
}

static uint32_t checksum_from(const struct jit_file *file, off_t from)
{
	unsigned char bytes[16 << 10];
	uint32_t sum = 0;

	for (ssize_t size; from < file->offset; from += size) {
		size = pread(file->fd, bytes, MIN((off_t)sizeof(bytes), file->offset - from), from);
		if (size <= 0)
			break;
		sum = crc32(sum, bytes, size);
	}
	return sum;
}

static uint32_t tail_checksum(const struct jit_file *file)
{
	return checksum_from(file, MAX(file->offset - JIT_TAIL_BYTES, 0));
}

static bool was_rewritten(const struct jit_file *file, const struct stat *now)
{
	bool touched = now->st_mtim.tv_sec != file->seen.st_mtim.tv_sec ||
		       now->st_mtim.tv_nsec != file->seen.st_mtim.tv_nsec;

	if (now->st_size < file->seen.st_size)
		return true;
	if (file->is_dump)
		return false;
	if (now->st_size == file->seen.st_size)
		return touched && checksum_from(file, 0) != file->checksum;
	return tail_checksum(file) != file->tail_checksum;
}

static int64_t cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* Its writer can have us read it again and again, or fill it with records that are slow to follow.
 */
static int64_t cpu_deadline(struct jit_file *file, uint64_t now_ns)
{
	int64_t earned_ns = (now_ns - file->spared_at_ns) / READING_SHARE;

	file->spared_at_ns = now_ns;
	return cpu_ns() + MIN(file->spare_cpu_ns + earned_ns, (int64_t)JIT_MAX_READING_NS);
}

static enum jit_problem parse_rest(struct jit_file *file, struct jit_piece piece, bool writer_gone,
				   size_t most_bytes, int64_t deadline_ns)
{
	const off_t end = file->seen.st_size;
	auto_mem char *bytes = xmalloc(MIN(end - file->offset, PIECE_BYTES));

	piece.bytes = bytes;
	while (file->offset < end) {
		ssize_t size =
			pread(file->fd, bytes, MIN(end - file->offset, PIECE_BYTES), file->offset);

		if (size <= 0)
			break;
		if (file->is_dump && !file->offset && jit_dump_counts_cycles(bytes, size))
			file->shares_our_clock = false;
		piece.size = size;
		piece.starts_file = !file->offset;
		piece.shares_our_clock = file->shares_our_clock;
		piece.ends_file =
			writer_gone && file->offset + size == end && end % STDIO_BLOCK_BYTES;

		ssize_t used =
			(file->is_dump ? jit_parse_dump : jit_parse_map)(&piece, &file->table);

		if (used < 0 || (!used && !file->is_dump && size == PIECE_BYTES))
			return JIT_DAMAGED;
		if (jit_table_bytes(&file->table) > most_bytes)
			return JIT_TOO_LARGE;
		if (cpu_ns() > deadline_ns)
			return JIT_TOO_SLOW;
		if (!used)
			break;
		file->offset += used;
		file->changed_ns = piece.written.last_ns;
		if (!file->is_dump)
			file->checksum = crc32(file->checksum, (unsigned char *)bytes, used);
	}
	file->tail_checksum = tail_checksum(file);
	return JIT_FINE;
}

void jit_file_read(struct jit_file *file, bool writer_gone, size_t spare_bytes)
{
	uint64_t before_ns = monotonic_ns();
	struct stat now;

	if (file->fd < 0 || fstat(file->fd, &now) < 0)
		return;
	if ((uint64_t)now.st_size > JIT_MAX_FILE_BYTES) {
		give_up(file, JIT_TOO_LARGE);
		return;
	}

	int64_t deadline_ns = cpu_deadline(file, before_ns);
	enum jit_problem problem = JIT_FINE;

	if (was_rewritten(file, &now))
		start_over(file);
	file->seen = now;

	if (file->offset < now.st_size) {
		uint64_t after_ns = MAX(jit_file_written_by(&now), (int64_t)file->unwritten_ns + 1);

		problem = parse_rest(
			file, (struct jit_piece){ .written = { file->unwritten_ns, after_ns } },
			writer_gone,
			MIN(jit_table_bytes(&file->table) + spare_bytes, JIT_MAX_TABLE_BYTES),
			deadline_ns);
	}
	file->spare_cpu_ns = deadline_ns - cpu_ns();
	if (problem || file->spare_cpu_ns < 0)
		give_up(file, problem ?: JIT_TOO_SLOW);
	/* Half an entry shows that the writer holds some back, and an empty file may be about to.
	 */
	if (file->offset == now.st_size && now.st_size)
		file->unwritten_ns = before_ns;
}
