// One event's call tree, and the sums that are taken over it. Nothing here knows of the page.
'use strict';

/**
 * @typedef {'user' | 'kernel' | 'jit' | 'marker' | 'task' | 'root' |
 *   'python' | 'java' | 'javascript' | 'ruby' | 'php' | 'perl'} Kind
 *
 * @typedef {object} Recording What is known of one profile's event beside its stacks.
 * @property {string} title
 * @property {string} event
 * @property {string} unit "nanoseconds", "samples", "bytes" or anything else for a bare count
 * @property {number} weight before filters
 * @property {number} samples 0 if unknown
 * @property {number} start_ms 0 if unknown
 * @property {number} duration_ns
 * @property {string[]} notices
 *
 * @typedef {object} TreeData As html.c writes it.
 * @property {Recording[]} recordings one, or the two that are compared: after, then before
 * @property {[string, string, Kind][]} functions name, file and kind, sorted by name
 * @property {[number, number]} whole the weight and second value that are 100%
 * @property {number} node_count
 * @property {number[]} stacks for each: how many nodes it shares with the one before, how many
 *   follow, those as 2 * function + inlined, its weight, and its second value
 * @property {PartsData} [parts] if samples have times or labels
 *
 * @typedef {{name: string, file: string, kind: Kind}} Func
 *
 * @typedef {object} Amount
 * @property {number} weight
 * @property {number} second the number of samples, or in a comparison the other profile's weight
 *
 * @typedef {Amount & {func: number}} Call
 * @typedef {{weight: Float64Array, second: Float64Array}} Amounts
 */

/** @param {number} size @returns {Amounts} */
function newAmounts(size) {
	return { weight: new Float64Array(size), second: new Float64Array(size) };
}

/** @param {Amounts} amounts @param {number} index @returns {Amount} */
function amountAt(amounts, index) {
	return { weight: amounts.weight[index], second: amounts.second[index] };
}

/** @param {Amounts} sums @param {number} to @param {Amounts} amounts @param {number} from */
function addAmount(sums, to, amounts, from) {
	sums.weight[to] += amounts.weight[from];
	sums.second[to] += amounts.second[from];
}

/** @param {number} part @param {number} whole */
function shareOf(part, whole) {
	return whole ? part / whole : 0;
}

/** Nodes are numbered in preorder from the root, 0: those under node n lie before `end[n]`. */
class Profile {
	/**
	 * @param {TreeData} data
	 * @param {boolean} swapped whether widths come from "before"
	 * @param {number} limit the share below which frames and rows are left out
	 */
	constructor(data, swapped, limit) {
		const count = data.node_count;

		this.recordings = data.recordings;
		this.compared = data.recordings.length > 1;
		this.swapped = swapped;
		this.limit = limit;
		/** What shares are taken of. */
		this.whole = { weight: data.whole[Number(swapped)], second: data.whole[Number(!swapped)] };
		/** @type {Func[]} */
		this.functions = data.functions.map(([name, file, kind]) => ({ name, file, kind }));
		this.func = new Int32Array(count);
		this.inlined = new Uint8Array(count);
		this.parent = new Int32Array(count);
		this.end = new Int32Array(count);
		this.self = newAmounts(count);
		this.readStacks(data.stacks);

		this.total = { weight: this.self.weight.slice(), second: this.self.second.slice() };
		for (let node = count - 1; node >= 0; node--) {
			this.end[node] ||= node + 1;
			if (node) {
				addAmount(this.total, this.parent[node], this.total, node);
				this.end[this.parent[node]] ||= this.end[node];
			}
		}

		this.functionSelf = newAmounts(this.functions.length);
		this.functionTotal = newAmounts(this.functions.length);
		this.sumFunctions();
	}

	/** @param {number[]} stacks */
	readStacks(stacks) {
		const { weight, second } = this.self;
		const path = [0];

		for (let at = 0, node = 0; at < stacks.length;) {
			let depth = stacks[at++];

			for (let left = stacks[at++]; left > 0; left--, node++, at++) {
				this.func[node] = stacks[at] >> 1;
				this.inlined[node] = stacks[at] & 1;
				this.parent[node] = depth ? path[depth - 1] : 0;
				path[depth++] = node;
			}
			(this.swapped ? second : weight)[node - 1] = stacks[at++];
			(this.swapped ? weight : second)[node - 1] = stacks[at++];
		}
	}

	/** A recursive function counts once in each stack. */
	sumFunctions() {
		const countedUntil = new Int32Array(this.functions.length);

		for (let node = 0; node < this.func.length; node++) {
			const func = this.func[node];

			addAmount(this.functionSelf, func, this.self, node);
			if (node >= countedUntil[func]) {
				addAmount(this.functionTotal, func, this.total, node);
				countedUntil[func] = this.end[node];
			}
		}
	}

	/**
	 * The nodes of some functions that lie under no other such node.
	 * @param {(func: number) => boolean} wanted
	 */
	outermost(wanted) {
		const nodes = [];

		for (let node = 1; node < this.func.length;) {
			if (wanted(this.func[node])) {
				nodes.push(node);
				node = this.end[node];
			} else {
				node++;
			}
		}
		return nodes;
	}

	/**
	 * Marks the functions whose names hold the text, or match it as a regular expression: C++ names
	 * are full of brackets and stars. The amount is that of all stacks with such a function.
	 * @param {string} text
	 * @returns {Amount & {marks: Uint8Array, count: number}}
	 */
	search(text) {
		const lower = text.toLowerCase();
		const pattern = regexOrNull(text);
		const found = { weight: 0, second: 0, marks: new Uint8Array(this.functions.length), count: 0 };

		this.functions.forEach(({ name, kind }, func) => {
			if (kind !== 'root' && (name.toLowerCase().includes(lower) || pattern?.test(name))) {
				found.marks[func] = 1;
				found.count++;
			}
		});
		for (const node of this.outermost(func => found.marks[func] > 0)) {
			found.weight += this.total.weight[node];
			found.second += this.total.second[node];
		}
		return found;
	}

	/**
	 * A function's direct callers or callees, heaviest first. A call counts once in each stack.
	 * @param {number} func
	 * @param {'callers' | 'callees'} side
	 * @returns {Call[]}
	 */
	calls(func, side) {
		/** @type {Map<number, Call>} */
		const calls = new Map();
		const countedUntil = new Int32Array(this.functions.length);

		for (let node = 1; node < this.func.length; node++) {
			const caller = this.func[this.parent[node]], callee = this.func[node];
			const other = side === 'callers' ? caller : callee;

			if ((side === 'callers' ? callee : caller) !== func || node < countedUntil[other] ||
			    other === this.func[0])
				continue;

			const call = calls.get(other) ?? { func: other, weight: 0, second: 0 };

			call.weight += this.total.weight[node];
			call.second += this.total.second[node];
			calls.set(other, call);
			countedUntil[other] = this.end[node];
		}
		return [...calls.values()].sort(heaviestFirst);
	}

	/** Whether --percent-limit lets it be shown. @param {Amount} amount */
	reachesLimit(amount) {
		return shareOf(amount.weight, this.whole.weight) >= this.limit ||
			(this.compared && shareOf(amount.second, this.whole.second) >= this.limit);
	}

	/** In a comparison, an amount's shares before and after. @param {Amount} amount */
	shares(amount) {
		const shown = shareOf(amount.weight, this.whole.weight);
		const other = shareOf(amount.second, this.whole.second);

		return this.swapped ? { before: shown, after: other } : { before: other, after: shown };
	}

	/** @param {Amount} amount */
	change(amount) {
		const { before, after } = this.shares(amount);

		return after - before;
	}

	/** The change that gets the strongest colour. Its floor keeps mere noise pale. */
	changeScale() {
		let largest = 0.05;

		for (let node = 1; node < this.func.length; node++)
			largest = Math.max(largest, Math.abs(this.change(amountAt(this.total, node))));
		return largest;
	}
}

/** @param {Call} a @param {Call} b */
function heaviestFirst(a, b) {
	return b.weight - a.weight || a.func - b.func;
}

/** @param {string} text */
function regexOrNull(text) {
	try {
		return new RegExp(text, 'i');
	} catch {
		return null;
	}
}
