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
 * @typedef {object} Comparison
 * @property {string} total how it changed; "" if the two have no unit in common
 * @property {string[]} notices
 * @property {boolean} is_absolute whether the shares of both are of the old total
 *
 * @typedef {object} TreeData As page_tree.c writes it, with its numbers unpacked. Each stack is
 *   given by the nodes that it adds to the one before.
 * @property {Recording[]} recordings one, or the two that are compared: after, then before
 * @property {Comparison} [comparison]
 * @property {FuncData[]} functions sorted by name
 * @property {[number, number]} whole the weight and second value that are 100%
 * @property {Numbers} nodes each as 2 * function + inlined
 * @property {Numbers} shared by stack, how many nodes it has in common with the one before
 * @property {Numbers} added by stack, how many follow those
 * @property {Numbers} weights by stack
 * @property {Numbers} seconds by stack, its second value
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

/** @param {number} part @param {number} whole */
function shareOf(part, whole) {
	return whole ? part / whole : 0;
}

/** Not the root, nor a command or a label. @param {Func} func */
function isFunction({ kind }) {
	return kind !== 'root' && kind !== 'task';
}

/** Before each value and after the last, the sum so far. @param {Numbers} values */
function runningSums(values) {
	const sums = new Float64Array(values.length + 1);

	for (let i = 0; i < values.length; i++)
		sums[i + 1] = sums[i] + values[i];
	return sums;
}

/**
 * Nodes are numbered in preorder from the root, 0. The stacks through a node are therefore a range,
 * and its total is the difference of two running sums. That spares millions of nodes sums of their own.
 */
class Profile {
	/**
	 * @param {TreeData} data
	 * @param {boolean} swapped whether widths come from "before"
	 * @param {number} limit the share below which frames and rows are left out
	 * @param {boolean} hasFullNames
	 */
	constructor(data, swapped, limit, hasFullNames) {
		this.recordings = data.recordings;
		this.comparison = data.comparison;
		this.compared = Boolean(data.comparison);
		this.swapped = swapped;
		this.limit = limit;
		/** What shares are taken of. */
		this.whole = { weight: data.whole[Number(swapped)], second: data.whole[Number(!swapped)] };
		/** @type {Func[]} */
		this.functions = data.functions.map(([name, file, kind, inlined, short = name]) =>
			({ name, short, label: hasFullNames ? name : short, file, kind, inlined: inlined > 0 }));
		this.nodes = data.nodes;
		this.stackCount = data.added.length;
		this.weightSums = runningSums(swapped ? data.seconds : data.weights);
		this.secondSums = runningSums(swapped ? data.weights : data.seconds);
		/** By stack, the first node that it adds, and that one's parent. */
		this.firstNode = new Int32Array(this.stackCount + 1);
		this.firstParent = new Int32Array(this.stackCount);
		/** By node, the first stack through it, and the one after the last. */
		this.firstStack = new Int32Array(this.nodes.length);
		this.endStack = new Int32Array(this.nodes.length);
		this.functionSelf = newAmounts(this.functions.length);
		this.functionTotal = newAmounts(this.functions.length);
		this.hasInlined = false;
		this.readStacks(data.shared, data.added);
		/** @type {Distribution[] | undefined} By function. */
		this.latencies = data.timed && distributeCalls(this, data.timed);
	}

	/** A recursive function counts once in each stack. @param {Numbers} shared @param {Numbers} added */
	readStacks(shared, added) {
		const { nodes, stackCount, weightSums, secondSums, firstNode, firstParent, firstStack, endStack } = this;
		const { functionSelf: self, functionTotal: total } = this;
		const path = new Int32Array(nodes.length), timesOnPath = new Int32Array(this.functions.length);
		let inlined = 0;

		for (let stack = 0, node = 0, depth = 0; stack <= stackCount; stack++) {
			for (const kept = stack < stackCount ? shared[stack] : 0; depth > kept;) {
				const left = path[--depth], func = nodes[left] >> 1;

				endStack[left] = stack;
				if (!--timesOnPath[func]) {
					total.weight[func] += weightSums[stack] - weightSums[firstStack[left]];
					total.second[func] += secondSums[stack] - secondSums[firstStack[left]];
				}
			}
			firstNode[stack] = node;
			if (stack === stackCount)
				break;
			firstParent[stack] = depth ? path[depth - 1] : -1;
			for (const end = node + added[stack]; node < end; node++) {
				firstStack[node] = stack;
				timesOnPath[nodes[node] >> 1]++;
				inlined |= nodes[node] & 1;
				path[depth++] = node;
			}
			self.weight[nodes[node - 1] >> 1] += weightSums[stack + 1] - weightSums[stack];
			self.second[nodes[node - 1] >> 1] += secondSums[stack + 1] - secondSums[stack];
		}
		this.hasInlined = inlined > 0;
	}

	/** @param {number} node */
	func(node) {
		return this.nodes[node] >> 1;
	}

	/** @param {number} node */
	isInlined(node) {
		return this.nodes[node] % 2 > 0;
	}

	/** @param {number} node @returns {number} -1 for the root */
	parent(node) {
		const stack = this.firstStack[node];

		return node === this.firstNode[stack] ? this.firstParent[stack] : node - 1;
	}

	/** The first node after it that is not under it. @param {number} node */
	end(node) {
		return this.firstNode[this.endStack[node]];
	}

	/** @param {number} node */
	totalWeight(node) {
		return this.weightSums[this.endStack[node]] - this.weightSums[this.firstStack[node]];
	}

	/** @param {number} node */
	totalSecond(node) {
		return this.secondSums[this.endStack[node]] - this.secondSums[this.firstStack[node]];
	}

	/** @param {number} node @returns {Amount} */
	self(node) {
		const stack = this.firstStack[node], end = stack + Number(node + 1 === this.firstNode[stack + 1]);

		return {
			weight: this.weightSums[end] - this.weightSums[stack],
			second: this.secondSums[end] - this.secondSums[stack],
		};
	}

	/** Visits the last node of each stack. @param {(node: number, weight: number, second: number) => void} visit */
	eachStack(visit) {
		const { firstNode, weightSums, secondSums } = this;

		for (let next = 1; next <= this.stackCount; next++)
			visit(firstNode[next] - 1, weightSums[next] - weightSums[next - 1], secondSums[next] - secondSums[next - 1]);
	}

	/**
	 * The nodes of some functions that lie under no other such node.
	 * @param {(func: number) => boolean} wanted
	 */
	outermost(wanted) {
		const nodes = [];

		for (let node = 1; node < this.nodes.length;) {
			if (wanted(this.func(node))) {
				nodes.push(node);
				node = this.end(node);
			} else {
				node++;
			}
		}
		return nodes;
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

		for (let node = 1; node < this.nodes.length; node++) {
			const caller = this.func(this.parent(node)), callee = this.func(node);
			const other = side === 'callers' ? caller : callee;

			if ((side === 'callers' ? callee : caller) !== func || node < countedUntil[other] ||
			    other === this.func(0))
				continue;

			const call = calls.get(other) ?? { func: other, weight: 0, second: 0 };

			call.weight += this.totalWeight(node);
			call.second += this.totalSecond(node);
			calls.set(other, call);
			countedUntil[other] = this.end(node);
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

		for (let node = 1; node < this.nodes.length; node++)
			largest = Math.max(largest, Math.abs(this.change({ weight: this.totalWeight(node), second: this.totalSecond(node) })));
		return largest;
	}

	/** In a comparison, the share of the other profile that has no width in this one. */
	unseenShare() {
		let unseen = 0;

		this.eachStack((node, _, second) => unseen += this.totalWeight(node) ? 0 : second);
		return shareOf(unseen, this.whole.second);
	}
}

/** @param {Call} a @param {Call} b */
function heaviestFirst(a, b) {
	return b.weight - a.weight || a.func - b.func;
}
