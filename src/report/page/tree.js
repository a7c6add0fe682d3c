// The shape of a call tree, and its nodes' sums. It may have millions, so nothing is kept for each.
'use strict';

/** The index of stacks has an entry for every 2 to this power of nodes. */
const INDEX_SHIFT = 4;
const SUMS_OF_FUNCTION = 4;

/**
 * @typedef {object} Stacks Each is given by the nodes that it adds to the one before.
 * @property {Numbers} nodes each as 2 * function + inlined
 * @property {Numbers} shared by stack, how many nodes it has in common with the one before
 * @property {Numbers} added by stack, how many follow those
 * @property {Numbers} weights by stack
 * @property {Numbers} seconds by stack, its second value
 */

/** Before each value and after the last, the sum so far. @param {Numbers} values */
function runningSums(values) {
	const sums = new Float64Array(values.length + 1);

	for (let i = 0; i < values.length; i++)
		sums[i + 1] = sums[i] + values[i];
	return sums;
}

/**
 * Nodes are numbered in preorder from the root, 0. The stacks through a node are therefore a range,
 * and its total is the difference of two running sums.
 */
class CallTree {
	/** @param {Stacks} stacks @param {boolean} swapped whether the second values are the weights */
	constructor({ nodes, shared, added, weights, seconds }, swapped) {
		this.nodes = nodes;
		this.shared = shared;
		this.stackCount = added.length;
		this.weightSums = runningSums(swapped ? seconds : weights);
		this.secondSums = runningSums(swapped ? weights : seconds);
		/** By stack, the first node that it adds. */
		this.firstNode = new Int32Array(this.stackCount + 1);
		/** By stack, the one that added that node's parent, and the next one that shares fewer nodes. */
		this.trunk = new Int32Array(this.stackCount);
		this.nextShorter = new Int32Array(this.stackCount).fill(this.stackCount);
		this.index = new Int32Array((nodes.length >> INDEX_SHIFT) + 1);
		this.linkStacks(added);
	}

	/** @param {Numbers} added */
	linkStacks(added) {
		const { shared, firstNode, trunk, nextShorter, index } = this;
		// Those that have no next shorter yet. The first stack shares nothing, and stays.
		const open = [0];

		firstNode[1] = added[0];
		for (let stack = 1, entry = Math.ceil(added[0] / 2 ** INDEX_SHIFT); stack < added.length; stack++) {
			while (shared[open[open.length - 1]] > shared[stack])
				nextShorter[open.pop() ?? 0] = stack;

			const last = open[open.length - 1];

			trunk[stack] = shared[last] === shared[stack] ? trunk[last] : last;
			open.push(stack);
			firstNode[stack + 1] = firstNode[stack] + added[stack];
			while (entry << INDEX_SHIFT < firstNode[stack + 1])
				index[entry++] = stack;
		}
	}

	/** The first stack through it. @param {number} node */
	firstStack(node) {
		let stack = this.index[node >> INDEX_SHIFT];

		while (this.firstNode[stack + 1] <= node)
			stack++;
		return stack;
	}

	/** The one after the last stack through it. @param {number} node */
	endStack(node) {
		const first = this.firstStack(node), depth = this.shared[first] + node - this.firstNode[first];
		let stack = first + 1;

		while (stack < this.stackCount && this.shared[stack] > depth)
			stack = this.nextShorter[stack];
		return stack;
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
		const stack = this.firstStack(node), trunk = this.trunk[stack];

		if (node > this.firstNode[stack] || !node)
			return node - 1;
		return this.firstNode[trunk] + this.shared[stack] - 1 - this.shared[trunk];
	}

	/** The first node after it that is not under it. @param {number} node */
	end(node) {
		return this.firstNode[this.endStack(node)];
	}

	/** @param {number} node */
	children(node) {
		const children = [];

		for (let child = node + 1, end = this.end(node); child < end; child = this.end(child))
			children.push(child);
		return children;
	}

	/** @param {number} first stack @param {number} end @returns {Amount} */
	between(first, end) {
		const { weightSums, secondSums } = this;

		return { weight: weightSums[end] - weightSums[first], second: secondSums[end] - secondSums[first] };
	}

	/** @param {number} node */
	total(node) {
		return this.between(this.firstStack(node), this.endStack(node));
	}

	/** @param {number} node */
	self(node) {
		const stack = this.firstStack(node);

		return this.between(stack, stack + Number(node + 1 === this.firstNode[stack + 1]));
	}

	/** Visits the last node of each stack. @param {(node: number, weight: number, second: number) => void} visit */
	eachStack(visit) {
		const { firstNode, weightSums, secondSums } = this;

		for (let next = 1; next <= this.stackCount; next++)
			visit(firstNode[next] - 1, weightSums[next] - weightSums[next - 1], secondSums[next] - secondSums[next - 1]);
	}

	/** @param {number} func */
	nodesOf(func) {
		const { nodes } = this, found = [];

		for (let node = 0; node < nodes.length; node++) {
			if (nodes[node] >> 1 === func)
				found.push(node);
		}
		return found;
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

	/** As in TreeData. A recursive function counts once in each stack. @param {number} functionCount */
	sumFunctions(functionCount) {
		const sums = new Float64Array(SUMS_OF_FUNCTION * functionCount), countedUntil = new Int32Array(functionCount);
		/** @param {number} at @param {number} weight @param {number} second */
		const add = (at, weight, second) => {
			sums[at] += weight;
			sums[at + 1] += second;
		};

		this.eachStack((node, weight, second) => add(SUMS_OF_FUNCTION * this.func(node), weight, second));
		for (let node = 0; node < this.nodes.length; node++) {
			const func = this.func(node);

			if (node >= countedUntil[func]) {
				const end = this.endStack(node), { weight, second } = this.between(this.firstStack(node), end);

				add(SUMS_OF_FUNCTION * func + 2, weight, second);
				countedUntil[func] = this.firstNode[end];
			}
		}
		return sums;
	}
}
