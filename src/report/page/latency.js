// The times of calls, under --latency: their percentiles by function, and the histogram above the graph.
'use strict';

class Distribution {
	/** @type {Map<number, number>} Calls by their nanoseconds. */
	buckets = new Map();
	/** @type {[number, number][] | null} */
	sorted = null;
	calls = 0;

	/** @param {number} ns @param {number} calls */
	add(ns, calls) {
		this.buckets.set(ns, (this.buckets.get(ns) ?? 0) + calls);
		this.calls += calls;
	}

	/** The least time that so many percent of the calls did not exceed. @param {number} percent */
	percentile(percent) {
		let calls = 0;

		this.sorted ??= [...this.buckets].sort((a, b) => a[0] - b[0]);
		return this.sorted.find(bucket => 100 * (calls += bucket[1]) >= this.calls * percent)?.[0] ?? 0;
	}

	/** Calls by the power of two below their time. */
	octaves() {
		/** @type {Map<number, number>} */
		const octaves = new Map();

		for (const [ns, calls] of this.buckets) {
			const octave = Math.floor(Math.log2(ns));

			octaves.set(octave, (octaves.get(octave) ?? 0) + calls);
		}
		return octaves;
	}

	text() {
		const [median, p99, maximum] = [50, 99, 100].map(percent => weightText(this.percentile(percent), 'nanoseconds'));

		return countText(this.calls, 'call') + (this.calls ? ` · median ${median} · 99% ${p99} · maximum ${maximum}` : '');
	}
}

const NO_CALLS = new Distribution();

/**
 * A call counts once for each function in its stack, and so for the root.
 * @param {Profile} profile @param {TimedCalls[]} timed
 */
function distributeCalls(profile, timed) {
	const distributions = profile.functions.map(() => new Distribution());
	const lastCounted = new Int32Array(profile.functions.length).fill(-1);

	timed.forEach(({ node: leaf, ns, calls }, i) => {
		for (let node = leaf; node >= 0; node = profile.parent(node)) {
			const func = profile.func(node);

			if (lastCounted[func] !== i)
				distributions[func].add(ns, calls);
			lastCounted[func] = i;
		}
	});
	return distributions;
}

/**
 * A bar for each doubling of time. What the graph shows, or the chosen function has, is coloured.
 * @param {Distribution} all @param {Profile} profile @param {number} chosen a function, or -1
 * @param {number} least the nanoseconds below which calls are left out
 * @param {(least: number) => void} onChoose
 */
function showLatency(all, profile, chosen, least, onChoose) {
	const shown = profile.latencies?.[chosen < 0 ? profile.func(0) : chosen];

	byId('latency').hidden = !shown;
	if (!shown)
		return;

	const octaves = all.octaves(), coloured = shown.octaves(), most = Math.max(...octaves.values());
	const first = Math.min(...octaves.keys()), count = Math.max(Math.max(...octaves.keys()) + 1 - first, 0);
	/** Rounded up, so that a single call shows. */
	const height = (calls = 0) => calls ? `max(${100 * calls / most}%, 2px)` : '0px';

	byId('latency-figures').replaceChildren(
		element('b', 'name', chosen < 0 ? 'All stacks' : profile.functions[chosen].label), element('span', '', shown.text()),
		element('span', 'quiet', least ? `Only calls from ${weightText(least, 'nanoseconds')} up` : 'Click a bar to leave out quicker calls'));
	byId('latency-bars').replaceChildren(...Array.from({ length: count }, (_, i) => {
		const from = 2 ** (first + i), [start, end] = [from, 2 * from].map(ns => weightText(ns, 'nanoseconds'));
		const bar = element('button', '', element('i', ''), element('span', '', start));

		bar.id = `latency-${first + i}`;
		bar.title = bar.ariaLabel = `${start} to ${end}: ${countText(octaves.get(first + i) ?? 0, 'call')}`;
		bar.ariaPressed = String(from === least);
		bar.style.setProperty('--all', height(octaves.get(first + i)));
		bar.style.setProperty('--shown', height(coloured.get(first + i)));
		bar.onclick = () => onChoose(from === least ? 0 : from);
		return bar;
	}));
}
