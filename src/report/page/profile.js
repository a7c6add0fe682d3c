// One event's call tree with its functions, and the shares that they have. Nothing here knows of the page.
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
 * @property {number} cores_each for a weight of 1; 0 unless it is CPU time in a span of history
 * @property {string[]} notices
 *
 * @typedef {object} Comparison
 * @property {string} total how it changed; "" if the two have no unit in common
 * @property {string[]} notices
 * @property {boolean} is_absolute whether the shares of both are of the old total
 *
 * @typedef {Stacks & TreeFacts} TreeData As page_tree.c writes it, once it is unpacked.
 *
 * @typedef {object} TreeFacts
 * @property {Recording[]} recordings one, or the two that are compared: after, then before
 * @property {Comparison} [comparison]
 * @property {FuncData[]} functions sorted by name
 * @property {[number, number]} whole the weight and second value that are 100%
 * @property {boolean} has_inlined
 * @property {Numbers} [function_sums] for each, the weight and second value of its self, then of its total
 * @property {PartsData} [parts] if samples have times or labels
 * @property {TimedCalls[]} [timed] from the parts, if calls were timed
 *
 * @typedef {[name: string, file: string, kind: Kind, inlined: number, short?: string]} FuncData
 * @typedef {{node: number, ns: number, calls: number}} TimedCalls
 *
 * @typedef {object} Func
 * @property {string} name
 * @property {string} short without template arguments and parameters
 * @property {string} label whichever of the two is shown
 * @property {string} file
 * @property {Kind} kind
 * @property {boolean} inlined whether it is the inlined copies, which have a row of their own
 * @property {string} [key] in the address, once that was needed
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

/** @param {Amount} sum @param {Amount} amount */
function addAmount(sum, amount) {
	sum.weight += amount.weight;
	sum.second += amount.second;
}

/** @param {number} part @param {number} whole */
function shareOf(part, whole) {
	return whole ? part / whole : 0;
}

/** Not the root, nor a command or a label. @param {Func} func */
function isFunction({ kind }) {
	return kind !== 'root' && kind !== 'task';
}

class Profile extends CallTree {
	/**
	 * @param {TreeData} data
	 * @param {boolean} swapped whether widths come from "before"
	 * @param {number} limit the share below which frames and rows are left out
	 * @param {boolean} hasFullNames
	 */
	constructor(data, swapped, limit, hasFullNames) {
		super(data, swapped);
		this.recordings = data.recordings;
		this.comparison = data.comparison;
		this.compared = Boolean(data.comparison);
		this.hasInlined = data.has_inlined;
		this.swapped = swapped;
		this.limit = limit;
		/** What shares are taken of. */
		this.whole = this.amountIn(data.whole, 0);
		/** @type {Func[]} */
		this.functions = data.functions.map(([name, file, kind, inlined, short = name]) =>
			({ name, short, label: hasFullNames ? name : short, file, kind, inlined: inlined > 0, key: undefined }));
		this.functionSums = data.function_sums ?? this.sumFunctions(this.functions.length);
		/** @type {Distribution[] | undefined} By function. */
		this.latencies = data.timed && distributeCalls(this, data.timed);
	}

	/** @param {Numbers} numbers @param {number} at where the data has a weight and a second value @returns {Amount} */
	amountIn(numbers, at) {
		return { weight: numbers[at + Number(this.swapped)], second: numbers[at + Number(!this.swapped)] };
	}

	/** @param {number} func */
	functionSelf(func) {
		return this.amountIn(this.functionSums, SUMS_OF_FUNCTION * func);
	}

	/** @param {number} func */
	functionTotal(func) {
		return this.amountIn(this.functionSums, SUMS_OF_FUNCTION * func + 2);
	}

	/**
	 * A function's direct callers and callees, heaviest first. A call counts once in each stack.
	 * @param {number} func
	 */
	calls(func) {
		const nodes = this.nodesOf(func), children = Int32Array.from(nodes.flatMap(node => this.children(node))).sort();

		return {
			callers: this.sumCalls(nodes, node => this.func(this.parent(node))),
			callees: this.sumCalls(children, node => this.func(node)),
		};
	}

	/** @param {Iterable<number>} nodes in their order @param {(node: number) => number} otherEnd */
	sumCalls(nodes, otherEnd) {
		/** @type {Map<number, Call & {countedUntil: number}>} */
		const calls = new Map();

		for (const node of nodes) {
			const func = otherEnd(node), call = calls.get(func) ?? { func, weight: 0, second: 0, countedUntil: 0 };

			if (node >= call.countedUntil) {
				addAmount(call, this.total(node));
				call.countedUntil = this.end(node);
				calls.set(func, call);
			}
		}
		calls.delete(this.func(0));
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

		for (let node = 1; node < this.nodes.length;) {
			const { before, after } = this.shares(this.total(node));

			largest = Math.max(largest, Math.abs(after - before));
			// Nothing under a small node can have changed more.
			node = Math.max(before, after) > largest ? node + 1 : this.end(node);
		}
		return largest;
	}

	/** In a comparison, the share of the other profile that has no width in this one. */
	unseenShare() {
		let unseen = 0;

		this.eachStack((node, weight, second) => unseen += weight || this.total(node).weight ? 0 : second);
		return shareOf(unseen, this.whole.second);
	}
}

/** @param {Call} a @param {Call} b */
function heaviestFirst(a, b) {
	return b.weight - a.weight || a.func - b.func;
}
