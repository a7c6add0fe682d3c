#include "source/target_files.h"

#include <ctype.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/user.h"
#include "elf/elf_file.h"
#include "elf/held_file.h"
#include "event/sysfs.h"

#define MOST_MAPPINGS (1 << 20)
#define LIBRARY_DIRECTORIES "/usr/local/lib:/usr/lib64:/usr/lib:/lib64:/lib"

void target_file_list_deinit(target_file_list *files)
{
	vector_for_each(file, files) {
		free(file->path);
		free(file->link);
	}
	vector_deinit(files);
}

struct maps_line {
	char range[40], access[8], inode[24];
	const char *path;
};

static bool read_maps_line(FILE *maps, char text[PATH_MAX + 128], struct maps_line *line)
{
	int path_at = 0;

	if (!maps || !fgets(text, PATH_MAX + 128, maps))
		return false;
	text[strcspn(text, "\n")] = '\0';
	*line = (struct maps_line){ 0 };
	sscanf(text, "%39s %7s %*s %*s %23s %n", line->range, line->access, line->inode, &path_at);
	line->path = path_at ? text + path_at : "";
	return true;
}

void target_files_of_process(pid_t pid, target_file_list *files)
{
	auto_mem char *maps_path = xasprintf("/proc/%d/maps", pid);
	auto_mem char *exe_path = xasprintf("/proc/%d/exe", pid);
	auto_fclose FILE *maps = fopen(maps_path, "re");
	char text[PATH_MAX + 128], program[PATH_MAX] = "";
	struct maps_line line;

	if (readlink(exe_path, program, sizeof(program) - 1) < 0)
		return;
	for (int i = 0; i < MOST_MAPPINGS && read_maps_line(maps, text, &line); i++) {
		char *end;
		unsigned long start = strtoul(line.range, &end, 16);

		if (line.access[2] != 'x' || line.path[0] != '/')
			continue;

		const char *deleted = strstr(line.path, " (deleted)") ?: strchr(line.path, '\0');

		vector_push(files, (struct target_file){
					   .path = xstrndup(line.path, deleted - line.path),
					   .pid = pid,
					   .link = xasprintf("/proc/%d/map_files/%lx-%lx", pid,
							     start, strtoul(end + 1, NULL, 16)),
					   .is_program = !strcmp(line.path, program) });
	}
}

bool is_mapped_by_others(ino_t inode, pid_t except)
{
	auto_names name_list entries = sysfs_entries(AT_FDCWD, "/proc");
	auto_mem char *wanted = xasprintf("%llu", (unsigned long long)inode);
	char text[PATH_MAX + 128];
	struct maps_line line;
	uint64_t pid;

	vector_for_each(entry, &entries) {
		if (!parse_unsigned(*entry, &pid) || (pid_t)pid == except)
			continue;

		auto_mem char *path = xasprintf("/proc/%s/maps", *entry);
		auto_fclose FILE *maps = fopen(path, "re");

		while (read_maps_line(maps, text, &line)) {
			if (!strcmp(line.inode, wanted))
				return true;
		}
	}
	return false;
}

static char *find_program(const char *program)
{
	auto_mem char *directories = xstrdup(getenv("PATH") ?: "/bin:/usr/bin");

	if (strchr(program, '/'))
		return xstrdup(program);
	for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
		auto_mem char *path = xasprintf("%s/%s", *directory ? directory : ".", program);
		auto_close int fd = open_regular_link(path);

		if (fd >= 0 && !eaccess(path, X_OK))
			return take(path);
	}
	return NULL;
}

/*
 * The loader is about to run with this program anyway, and only it knows all the rules. The program
 * chooses it, so it gets no more rights than the program.
 */
static void ask_loader(const char *loader, const char *program, const char *run_as,
		       target_file_list *files)
{
	auto_user struct user user = { 0 };
	char line[2 * PATH_MAX];
	struct error ignored;
	int ends[2];

	if ((run_as && user_find(run_as, &user, &ignored) < 0) || pipe2(ends, O_CLOEXEC) < 0)
		return;

	pid_t pid = fork();

	if (!pid) {
		if (dup2(ends[1], STDOUT_FILENO) >= 0 &&
		    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO) >= 0 &&
		    (!run_as || user_become(&user)))
			execl(loader, loader, "--list", program, NULL);
		_exit(EXIT_FAILURE);
	}
	close(ends[1]);

	auto_fclose FILE *out = must_have(fdopen(ends[0], "r"));

	/* "NAME => PATH (ADDRESS)", or "PATH (ADDRESS)". */
	while (fgets(line, sizeof(line), out)) {
		const char *arrow = strstr(line, " => "), *end = strrchr(line, '(');
		const char *start = arrow ? arrow + strlen(" => ") : line;

		if (end > start && strchr(start, '/'))
			vector_push(files, (struct target_file){
						   .path = text_trimmed_between(start, end) });
	}
	if (pid > 0)
		waitpid(pid, NULL, 0);
}

void target_files_of_command(const struct target_options *options, target_file_list *files)
{
	char *path = find_program(options->command[0]);

	if (!path)
		return;
	vector_push(files, (struct target_file){ .path = path, .is_program = true });

	auto_close int fd = open_regular_link(path);
	auto_free(elf_file) struct elf_file *elf = fd < 0 ? NULL : elf_file_new(fd);
	const Elf64_Phdr *segment = elf ? elf_file_segment_of_type(elf, PT_INTERP) : NULL;
	auto_mem char *loader = segment && segment->p_filesz < PATH_MAX
					? elf_file_load(elf, segment->p_offset, segment->p_filesz)
					: NULL;

	if (loader && starts_with(basename(loader), "ld-"))
		ask_loader(loader, path, options->run_as, files);
}

static bool is_stem_of(const char *stem, const char *file)
{
	if (!starts_with(file, stem))
		return false;

	const char *rest = file + strlen(stem);

	/* As in libc.so.6, libc-2.31.so, libpython3.11.so and libssl.so.3. */
	if (*rest == '-' || *rest == '.' || isdigit((unsigned char)*rest))
		rest += strspn(rest, "-.0123456789");
	return !*rest ||
	       (rest[-1] == '.' && starts_with(rest, "so") && (!rest[2] || rest[2] == '.'));
}

bool target_file_is_named(const char *path, const char *name)
{
	const char *file = basename(path);

	/* musl's loader is its C library. */
	if (starts_with(file, "ld-musl-") && (!strcmp(name, "libc") || !strcmp(name, "c")))
		return true;
	return *name && (is_stem_of(name, file) ||
			 (starts_with(file, "lib") && is_stem_of(name, file + strlen("lib"))));
}

static int open_root(pid_t pid)
{
	auto_mem char *path = xasprintf("/proc/%d/root", pid);

	return pid ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

static int open_elf(int root_fd, const char *path)
{
	auto_close int fd =
		root_fd < 0 ? open_regular_link(path) : open_regular_file(root_fd, path);
	auto_free(elf_file) struct elf_file *elf = fd < 0 ? NULL : elf_file_new(fd);

	return elf ? take_fd(fd) : -1;
}

int target_file_open(const struct target_file *file)
{
	auto_close int root_fd = open_root(file->pid);
	int fd = file->link ? open_elf(-1, file->link) : -1;

	return fd >= 0 ? fd : open_elf(root_fd, file->path);
}

static int search_libraries(int root_fd, pid_t pid, const char *name, char **path)
{
	Dl_info libc = { .dli_fname = "" };

	dladdr(gnu_get_libc_version(), &libc);

	auto_mem char *directories =
		xasprintf("%s:%.*s:" LIBRARY_DIRECTORIES, pid ? "" : getenv("LD_LIBRARY_PATH") ?: "",
			  (int)(basename(libc.dli_fname) - libc.dli_fname), libc.dli_fname);

	for (char *rest = directories, *directory; (directory = strtok_r(rest, ":", &rest));) {
		auto_names name_list entries = sysfs_entries(root_fd < 0 ? AT_FDCWD : root_fd, "%s",
							     directory + (root_fd >= 0));

		vector_for_each(entry, &entries) {
			if (!strstr(*entry, ".so") || !target_file_is_named(*entry, name))
				continue;

			bool has_slash = directory[strlen(directory) - 1] == '/';
			auto_mem char *found =
				xasprintf("%s%s%s", directory, has_slash ? "" : "/", *entry);
			int fd = open_elf(root_fd, found);

			if (fd >= 0) {
				*path = take(found);
				return fd;
			}
		}
	}
	return -1;
}

int target_file_search(pid_t pid, const char *name, char **path)
{
	auto_close int root_fd = open_root(pid);
	int fd = name[0] == '/' ? open_elf(root_fd, name) : -1;

	if (fd < 0 && !strchr(name, '/') && (fd = search_libraries(root_fd, pid, name, path)) >= 0)
		return fd;

	auto_mem char *found = find_program(name) ?: xstrdup(name);

	if (fd < 0 && !strchr(name, '/') && found[0] == '/')
		fd = open_elf(root_fd, found);
	if (fd < 0)
		fd = open_elf(-1, found);
	if (fd >= 0)
		*path = take(found);
	return fd;
}
