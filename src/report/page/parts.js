// A tree's samples by task, label and time, and the trees that are made of some of them.
'use strict';

/**
 * @typedef {object} TimeData
 * @property {number} quantum_ns
 * @property {number} coarse_ns unless 0, times before `coarse_until_ns` are only this exact
 * @property {number} coarse_until_ns
 * @property {number} first the profile's first slice
 * @property {number} end the one after its last
 * @property {Numbers} slices for each: a sum, its first slice, how many it is spread over, its
 *   weight and its samples
 *
 * @typedef {object} PartsData As page_parts.c writes it.
 * @property {[string, string][]} labels key and value
 * @property {number[][]} sets of labels
 * @property {Numbers} sums for each: a node, a set, 1 if it is a wait, its weight and its samples
 * @property {TimeData} [time]
 *
 * @typedef {[number, number]} Span in slices, without the last
 */

const PART_WORDS = 5;
const MOST_GROUPS = 500;
const NO_VALUE = '[none]';
const LATENCY_KEY = 'latency';

class Parts {
	/** @param {TreeData} tree which has parts */
	constructor(tree) {
		const { labels, sets, sums, time } = /** @type {PartsData} */ (tree.parts);

		this.tree = tree;
		this.sums = sums;
		this.time = time;
		this.sets = sets.map(set => new Map(set.map(label => labels[label])));
		/** By set, the nanoseconds that its calls took, or 0. */
		this.latencies = this.sets.map(set => Math.max(Number(set.get(LATENCY_KEY)) || 0, 0));
		this.isTimed = sums.some((set, at) => at % PART_WORDS === 1 && this.latencies[set] > 0);
		/** The keys that tell samples apart. */
		this.keys = [...new Set(labels.map(([key]) => key))].sort()
			.filter(key => key !== LATENCY_KEY && this.sets.some(set => set.get(key) !== this.sets[0].get(key)));
		/** @type {CallTree | null} */
		this.whole = null;
	}

	/** "1.2,1.4", in seconds as --time takes them. @param {string} text @returns {Span | null} */
	readSpan(text) {
		const { time } = this;
		const [from, to] = text.split(',').map(word => Math.round(1e9 * parseFloat(word) / (time?.quantum_ns ?? NaN)));
		/** @type {Span} */
		const span = [Math.max(from, time?.first ?? 0), Math.min(to, time?.end ?? 0)];

		return span[0] < span[1] ? span : null;
	}

	/** @param {Span} span */
	writeSpan(span) {
		return span.map(slice => slice * (this.time?.quantum_ns ?? 0) / 1e9).join(',');
	}

	/** "tid=12". @param {string} text @returns {boolean[] | null} by set; null if none has it */
	readLabel(text) {
		const [, key, value] = /^([^=]*)=(.*)$/s.exec(text) ?? [];
		const passes = this.sets.map(set => (set.get(key) ?? NO_VALUE) === value);

		return passes.includes(true) ? passes : null;
	}

	/** What each sum has within the span. @param {Span | null} span */
	amountsIn(span) {
		const { sums } = this;
		const amounts = newAmounts(sums.length / PART_WORDS);

		if (!span || !this.time) {
			amounts.weight.forEach((_, sum) => {
				amounts.weight[sum] = sums[PART_WORDS * sum + 3];
				amounts.second[sum] = sums[PART_WORDS * sum + 4];
			});
			return amounts;
		}

		const { slices } = this.time;

		for (let at = 0; at < slices.length; at += PART_WORDS) {
			const first = slices[at + 1], length = slices[at + 2];
			const from = Math.max(span[0] - first, 0), to = Math.min(span[1] - first, length);
			// As slices.c divides them, so that the page and --time agree.
			const within = (/** @type {number} */ total) =>
				Math.ceil(total * to / length) - Math.ceil(total * from / length);

			if (from < to) {
				amounts.weight[slices[at]] += within(slices[at + 3]);
				amounts.second[slices[at]] += within(slices[at + 4]);
			}
		}
		return amounts;
	}

	/**
	 * The chosen sums under each value of the key, or all under "". The lightest values are joined.
	 * @param {Amounts} amounts @param {boolean[] | null} passes @param {string} key
	 * @returns {[string, number[]][]}
	 */
	groups(amounts, passes, key) {
		/** @type {Map<string, {weight: number, sums: number[]}>} */
		const groups = new Map();

		amounts.weight.forEach((weight, sum) => {
			const set = this.sums[PART_WORDS * sum + 1];

			if (!weight || (passes && !passes[set]))
				return;

			const name = key && `${key}=${this.sets[set].get(key) ?? NO_VALUE}`;
			const group = groups.get(name) ?? { weight: 0, sums: [] };

			group.weight += weight;
			group.sums.push(sum);
			groups.set(name, group);
		});

		/** @type {[string, number[]][]} */
		const sorted = [...groups].sort((a, b) => b[1].weight - a[1].weight).map(([name, { sums }]) => [name, sums]);
		const rest = sorted.splice(MOST_GROUPS);

		if (rest.length)
			sorted.push([`${key}: ${countText(rest.length, 'more value')}`, rest.flatMap(([, sums]) => sums)]);
		return sorted;
	}

	/** @param {Amounts} amounts @param {number} sum @param {number} node @returns {TimedCalls[]} none, or one */
	timedCalls(amounts, sum, node) {
		const ns = this.latencies[this.sums[PART_WORDS * sum + 1]], calls = amounts.second[sum];

		return ns && calls ? [{ node, ns, calls }] : [];
	}

	/** The times of the calls in a span and with a label. @param {string} spanText @param {string} label */
	distribution(spanText, label) {
		const distribution = new Distribution(), passes = this.readLabel(label);

		this.amountsIn(this.readSpan(spanText)).second.forEach((calls, sum) => {
			const set = this.sums[PART_WORDS * sum + 1];

			if (calls && this.latencies[set] && (!passes || passes[set]))
				distribution.add(this.latencies[set], calls);
		});
		return distribution;
	}

	/**
	 * The tree of the samples in a span, with a label and no quicker than some nanoseconds, under a
	 * frame for each value of a key.
	 * @param {string} spanText @param {string} label @param {number} least @param {string} key
	 * @returns {TreeData}
	 */
	select(spanText, label, least, key) {
		const span = this.readSpan(spanText), hasLabel = this.readLabel(label);
		const passes = least && this.isTimed ? this.latencies.map((ns, set) => ns >= least && (hasLabel?.[set] ?? true)) : hasLabel;
		const isWhole = !span && !passes, isGrouped = this.keys.includes(key);

		if (isWhole && !isGrouped && !this.isTimed)
			return this.tree;

		const amounts = this.amountsIn(span);
		const writer = new TreeWriter(this.tree, this.whole ??= new CallTree(this.tree, false));
		const nodeOf = (/** @type {number} */ sum) => this.sums[PART_WORDS * sum];
		const timed = [];

		for (const [name, sums] of this.groups(amounts, passes, isGrouped ? key : '')) {
			writer.startGroup(name);
			for (const sum of sums.sort((a, b) => nodeOf(a) - nodeOf(b)))
				timed.push(...this.timedCalls(amounts, sum, writer.add(nodeOf(sum), amountAt(amounts, sum))));
		}

		// Cores are a mean over the whole recording.
		const recordings = this.tree.recordings.map(recording => span ? { ...recording, cores_each: 0 } : recording);

		return { ...this.tree, recordings, ...writer.finish(), ...isWhole && { whole: this.tree.whole }, ...this.isTimed && { timed } };
	}
}
