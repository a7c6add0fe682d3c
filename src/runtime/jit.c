#include "runtime/jit.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "runtime/jit_advice.h"

#define MAX_TOTAL_BYTES (1U << 30)
#define SWEEP_INTERVAL_NS NS_PER_SECOND
/* A process is looked at in advance while it is this young, each time that its age has doubled. */
#define YOUTH_NS NS_PER_SECOND
#define LONGEST_INSPECTION_GAP_NS (30 * NS_PER_SECOND)
#define NOTABLE_UNLISTED_PERCENT 25

/* What an owner stands for. */
struct sighting {
	uint64_t address;
	struct jit_span span;
	uint64_t drain;	 /* the last one */
	uint64_t frames; /* how often it was asked for */
	uint64_t start;
	uint32_t name; /* in `names`, plus one */
};

struct tracked {
	struct jit_process process;
	bool runs_jit_code;
	uint64_t noticed_drain, read_drain;
	uint64_t shared_drain; /* holds samples of its pid's last bearer too */
	uint64_t gone_drain;   /* the first in which it was found gone, or 0 */
	uint64_t alive_ns, next_inspection_ns, inspection_gap_ns;

	struct intern addresses;
	VECTOR(uint32_t) latest; /* the owner of each address */
	VECTOR(uint32_t) owners; /* all that are not named yet */
};

struct jit {
	struct intern pids;
	VECTOR(struct tracked *) tracked; /* of `pids` */
	size_t table_bytes;

	uint64_t drain;
	struct jit_span span;
	uint64_t began_ns[2]; /* this drain and the one before */
	uint64_t next_sweep_ns;

	bool settled;
	VECTOR(struct sighting) sightings; /* an owner is an index plus one */
	struct intern names;
	struct jit_advice advice;
};

struct jit *jit_new(void)
{
	struct jit *jit = xcalloc(1, sizeof(*jit));

	jit->pids = INTERN_FIXED(pid_t);
	jit->drain = 1;
	return jit;
}

static void forget_owners(struct tracked *tracked)
{
	intern_deinit(&tracked->addresses);
	vector_deinit(&tracked->latest);
	vector_deinit(&tracked->owners);
}

static void tracked_free(struct jit *jit, struct tracked *tracked)
{
	jit->table_bytes -= jit_process_bytes(&tracked->process);
	jit_process_deinit(&tracked->process);
	forget_owners(tracked);
	free(tracked);
}

void jit_free(struct jit *jit)
{
	if (!jit)
		return;
	vector_for_each(tracked, &jit->tracked)
		tracked_free(jit, *tracked);
	vector_deinit(&jit->tracked);
	intern_deinit(&jit->pids);
	vector_deinit(&jit->sightings);
	intern_deinit(&jit->names);
	jit_advice_deinit(&jit->advice);
	free(jit);
}

static void read_files(struct jit *jit, struct tracked *tracked, bool gone)
{
	size_t spare = MAX_TOTAL_BYTES - MIN(jit->table_bytes, MAX_TOTAL_BYTES);

	jit->table_bytes -= jit_process_bytes(&tracked->process);
	jit_process_read(&tracked->process, gone, spare);
	jit->table_bytes += jit_process_bytes(&tracked->process);
}

enum fate {
	FATE_RUNNING,
	FATE_EXITED,
	FATE_REPLACED, /* its pid now runs another program, or is another process's */
};

static enum fate fate_of(const struct tracked *tracked, struct task_stat *now)
{
	const struct task_stat *before = &tracked->process.stat;

	if (!task_stat_of_process(tracked->process.pid, now))
		return FATE_EXITED;
	if (now->start_ns != before->start_ns)
		return FATE_REPLACED;
	if (!now->stack_start)
		return FATE_EXITED;
	return now->stack_start == before->stack_start ? FATE_RUNNING : FATE_REPLACED;
}

static void name_owners(struct jit *jit, struct tracked *tracked, enum fate fate)
{
	uint64_t frames = 0, unlisted = 0;

	/* Under a replaced process's name there may be its successor's file. */
	if (tracked->owners.size && fate != FATE_REPLACED)
		read_files(jit, tracked, fate == FATE_EXITED);
	vector_for_each(owner, &tracked->owners) {
		struct sighting *sighting = &jit->sightings.items[*owner - 1];
		struct jit_answer answer =
			jit_process_find(&tracked->process, sighting->address, sighting->span);

		if (answer.verdict == JIT_NAMED)
			sighting->name = 1 + intern_add_string(&jit->names, answer.name);
		sighting->start = answer.start;
		frames += sighting->frames;
		unlisted += answer.verdict == JIT_UNLISTED ? sighting->frames : 0;
	}
	if (100 * unlisted > NOTABLE_UNLISTED_PERCENT * frames)
		jit_advice_add(&jit->advice, &tracked->process);
	forget_owners(tracked);
}

static void name_owners_now(struct jit *jit, struct tracked *tracked)
{
	struct task_stat now;

	if (tracked->owners.size)
		name_owners(jit, tracked, fate_of(tracked, &now));
}

static struct tracked *tracked_new(pid_t pid, const struct task_stat *stat)
{
	struct tracked *tracked = xcalloc(1, sizeof(*tracked));

	jit_process_init(&tracked->process, pid, stat);
	tracked->addresses = INTERN_FIXED(uint64_t);
	return tracked;
}

static struct tracked **track(struct jit *jit, pid_t pid)
{
	uint32_t id = intern_add(&jit->pids, &pid, sizeof(pid));

	if (id == jit->tracked.size) {
		struct task_stat stat = { 0 };

		task_stat_of_process(pid, &stat);
		vector_push(&jit->tracked, tracked_new(pid, &stat));
	}
	return &jit->tracked.items[id];
}

/* Makes the slot hold the process that has the pid now. False if that has exited. */
static bool follow_pid(struct jit *jit, struct tracked **slot)
{
	struct tracked *old = *slot;
	struct task_stat now;
	enum fate fate = fate_of(old, &now);

	if (fate == FATE_REPLACED) {
		*slot = tracked_new(old->process.pid, &now);
		if (old->runs_jit_code) {
			(*slot)->shared_drain = jit->drain;
			(*slot)->process.since_ns = MAX((*slot)->process.since_ns, old->alive_ns);
		}
		name_owners(jit, old, fate);
		tracked_free(jit, old);
	}
	if (fate != FATE_EXITED)
		(*slot)->alive_ns = jit->began_ns[0];
	return fate != FATE_EXITED;
}

static bool is_young(const struct jit *jit, const struct tracked *tracked)
{
	return jit->began_ns[0] < tracked->process.since_ns + YOUTH_NS;
}

void jit_notice(struct jit *jit, pid_t pid)
{
	if (!pid)
		return;

	struct tracked **slot = track(jit, pid);
	uint64_t now_ns = jit->began_ns[0];

	if ((*slot)->noticed_drain == jit->drain)
		return;
	if (!(*slot)->runs_jit_code && is_young(jit, *slot) &&
	    now_ns >= (*slot)->next_inspection_ns && follow_pid(jit, slot)) {
		jit_process_inspect(&(*slot)->process, true);
		(*slot)->next_inspection_ns = 2 * now_ns - MIN((*slot)->process.since_ns, now_ns);
	}
	(*slot)->noticed_drain = jit->drain;
}

/* Reading a large process's mappings is slow, so that is done less and less often. */
static void catch_up(struct jit *jit, struct tracked **slot)
{
	bool running = follow_pid(jit, slot);
	struct tracked *tracked = *slot;
	uint64_t now_ns = jit->began_ns[0];

	if (running && (!tracked->runs_jit_code || now_ns >= tracked->next_inspection_ns)) {
		jit_process_inspect(&tracked->process, tracked->process.dump_handle < 0);
		tracked->inspection_gap_ns = MIN(2 * tracked->inspection_gap_ns + 10 * NS_PER_MS,
						 LONGEST_INSPECTION_GAP_NS);
		tracked->next_inspection_ns = now_ns + tracked->inspection_gap_ns;
	}
	tracked->runs_jit_code = true;
	tracked->read_drain = jit->drain;
	read_files(jit, tracked, !running);
}

/* Whether the sighting can take in this drain and still have one name at most. */
static bool extend(const struct jit *jit, const struct tracked *tracked, struct sighting *sighting)
{
	struct jit_span longer = { MIN(sighting->span.first_ns, jit->span.first_ns),
				   MAX(sighting->span.last_ns, jit->span.last_ns) };

	if (sighting->drain == jit->drain)
		return true;
	if (jit_process_find(&tracked->process, sighting->address, longer).verdict == JIT_AMBIGUOUS)
		return false;
	sighting->span = longer;
	sighting->drain = jit->drain;
	return true;
}

uint32_t jit_owner(struct jit *jit, pid_t pid, uint64_t address)
{
	if (!pid)
		return JIT_NO_OWNER;

	struct tracked **slot = track(jit, pid);

	if ((*slot)->read_drain != jit->drain)
		catch_up(jit, slot);

	struct tracked *tracked = *slot;

	if (tracked->shared_drain == jit->drain)
		return JIT_NO_OWNER;

	uint32_t id = intern_add(&tracked->addresses, &address, sizeof(address));

	vector_resize(&tracked->latest, tracked->addresses.count);

	uint32_t *owner = &tracked->latest.items[id];

	if (!*owner || !extend(jit, tracked, &jit->sightings.items[*owner - 1])) {
		vector_push(&jit->sightings, (struct sighting){ .address = address,
								.span = jit->span,
								.drain = jit->drain });
		*owner = jit->sightings.size;
		vector_push(&tracked->owners, *owner);
	}
	jit->sightings.items[*owner - 1].frames++;
	return *owner;
}

/* A process's last samples may come a drain after its end. */
static bool is_finished(const struct jit *jit, struct tracked *tracked)
{
	if (kill(tracked->process.pid, 0) == 0 || errno != ESRCH)
		tracked->gone_drain = 0;
	else if (!tracked->gone_drain)
		tracked->gone_drain = jit->drain;
	return tracked->gone_drain && jit->drain > tracked->gone_drain + 1;
}

static void sweep(struct jit *jit)
{
	size_t kept = 0;

	intern_deinit(&jit->pids);
	vector_for_each(slot, &jit->tracked) {
		struct tracked *tracked = *slot;

		if (is_finished(jit, tracked)) {
			name_owners_now(jit, tracked);
			tracked_free(jit, tracked);
			continue;
		}
		if (!tracked->runs_jit_code && !is_young(jit, tracked) && !tracked->gone_drain)
			jit_process_deinit(&tracked->process);
		intern_add(&jit->pids, &tracked->process.pid, sizeof(pid_t));
		jit->tracked.items[kept++] = tracked;
	}
	jit->tracked.size = kept;
}

void jit_begin_drain(struct jit *jit, struct jit_span sampled)
{
	uint64_t now_ns = monotonic_ns();

	if (jit->settled) {
		vector_deinit(&jit->sightings);
		intern_deinit(&jit->names);
		jit->settled = false;
	}
	/* The buffer began to fill a little before the last drain was handed to us. */
	jit->span = sampled.last_ns ? sampled : (struct jit_span){ jit->began_ns[1], now_ns };
	jit->began_ns[1] = jit->began_ns[0];
	jit->began_ns[0] = now_ns;
	jit->drain++;
	if (now_ns >= jit->next_sweep_ns) {
		jit->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
		sweep(jit);
	}
}

void jit_settle(struct jit *jit)
{
	vector_for_each(tracked, &jit->tracked)
		name_owners_now(jit, *tracked);
	jit_advice_give(&jit->advice);
	jit->settled = true;
}

struct jit_name jit_name(const struct jit *jit, uint32_t owner)
{
	const struct sighting *sighting = owner ? &jit->sightings.items[owner - 1] : NULL;

	if (!sighting || !sighting->name)
		return (struct jit_name){ 0 };
	return (struct jit_name){ intern_string(&jit->names, sighting->name - 1), sighting->start };
}
