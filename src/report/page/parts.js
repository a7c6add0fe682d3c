// A tree's samples by task, label and time, and the trees that are made of some of them.
'use strict';

/**
 * @typedef {object} TimeData
 * @property {number} quantum_ns
 * @property {number} coarse_ns unless 0, times before `coarse_until_ns` are only this exact
 * @property {number} coarse_until_ns
 * @property {number} first the profile's first slice
 * @property {number} end the one after its last
 * @property {number[]} slices for each: a sum, its first slice, how many it is spread over, its
 *   weight and its samples
 *
 * @typedef {object} PartsData As page_parts.c writes it.
 * @property {[string, string][]} labels key and value
 * @property {number[][]} sets of labels
 * @property {number[]} sums for each: a node, a set, 1 if it is a wait, its weight and its samples
 * @property {TimeData} [time]
 *
 * @typedef {[number, number]} Span in slices, without the last
 */

const PART_WORDS = 5;
const MOST_GROUPS = 500;
const NO_VALUE = '[none]';

class Parts {
	/** @param {TreeData} tree which has parts */
	constructor(tree) {
		const { labels, sets, sums, time } = /** @type {PartsData} */ (tree.parts);

		this.tree = tree;
		this.sums = sums;
		this.time = time;
		this.sets = sets.map(set => new Map(set.map(label => labels[label])));
		/** The keys that tell samples apart. */
		this.keys = [...new Set(labels.map(([key]) => key))].sort()
			.filter(key => this.sets.some(set => set.get(key) !== this.sets[0].get(key)));
		/** @type {Profile | null} */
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

	/**
	 * The tree of the samples in a span and with a label, under a frame for each value of a key.
	 * @param {string} spanText @param {string} label @param {string} key
	 * @returns {TreeData}
	 */
	select(spanText, label, key) {
		const span = this.readSpan(spanText), passes = this.readLabel(label);

		if (!this.keys.includes(key))
			key = '';
		if (!span && !passes && !key)
			return this.tree;

		const amounts = this.amountsIn(span);
		const writer = new TreeWriter(this.whole ??= new Profile(this.tree, false, 0));
		const nodeOf = (/** @type {number} */ sum) => this.sums[PART_WORDS * sum];

		for (const [name, sums] of this.groups(amounts, passes, key)) {
			writer.startGroup(name);
			for (const sum of sums.sort((a, b) => nodeOf(a) - nodeOf(b)))
				writer.add(nodeOf(sum), amountAt(amounts, sum));
		}
		return { ...this.tree, ...writer.finish(), ...!span && !passes && { whole: this.tree.whole } };
	}
}

/** Writes some of a profile's nodes in the form of TreeData. Within a group they come in order. */
class TreeWriter {
	/** @param {Profile} source */
	constructor(source) {
		this.source = source;
		/** @type {Func[]} */
		this.functions = [...source.functions];
		this.stacks = [0, 1, 2 * source.func[0], 0, 0];
		/** Where the stacks name a function. */
		this.places = [2];
		/** @type {number[]} The source's nodes down to the last one, without the root. */
		this.path = [];
		this.groupDepth = 1;
		/** @type {[number, number]} */
		this.whole = [0, 0];
	}

	/** @param {string} name "" for no frame of its own */
	startGroup(name) {
		this.path = [];
		this.groupDepth = name ? 2 : 1;
		if (name) {
			this.places.push(this.stacks.length + 2);
			this.stacks.push(1, 1, 2 * (this.functions.push({ name, file: '', kind: 'task' }) - 1), 0, 0);
		}
	}

	/** @param {number} node @param {Amount} amount */
	add(node, { weight, second }) {
		const { source, path, stacks } = this;
		const added = [];

		while (path.length && source.end[path[path.length - 1]] <= node)
			path.pop();
		for (let at = node; at !== (path[path.length - 1] ?? 0); at = source.parent[at])
			added.push(at);
		if (added.length) {
			stacks.push(this.groupDepth + path.length, added.length);
			for (const at of added.reverse()) {
				this.places.push(stacks.length);
				stacks.push(2 * source.func[at] + source.inlined[at]);
				path.push(at);
			}
			stacks.push(0, 0);
		}
		stacks[stacks.length - 2] += weight;
		stacks[stacks.length - 1] += second;
		this.whole[0] += weight;
		this.whole[1] += second;
	}

	/** Keeps only the functions that are used, in the order of their names. */
	finish() {
		const { functions, stacks, places, whole } = this;
		const used = [...new Set(places.map(place => stacks[place] >> 1))]
			.sort((a, b) => Number(functions[a].name > functions[b].name) - Number(functions[a].name < functions[b].name) || a - b);
		const numbers = new Int32Array(functions.length);

		used.forEach((func, number) => numbers[func] = number);
		for (const place of places)
			stacks[place] = 2 * numbers[stacks[place] >> 1] + stacks[place] % 2;
		return {
			functions: used.map(func => /** @type {[string, string, Kind]} */ (
				[functions[func].name, functions[func].file, functions[func].kind])),
			node_count: places.length,
			stacks,
			whole,
		};
	}
}
