// Makes a tree of some of another's nodes.
'use strict';

/** Within a group, nodes must be added in their order. */
class TreeWriter {
	/** @type {Record<'nodes' | 'shared' | 'added' | 'weights' | 'seconds', number[]>} As in TreeData. */
	lists = { nodes: [], shared: [], added: [], weights: [], seconds: [] };
	/** @type {number[]} The source's nodes down to the last one, without the root. */
	path = [];
	groupDepth = 1;
	/** @type {[number, number]} */
	whole = [0, 0];

	/** @param {TreeData} data @param {CallTree} source made of it */
	constructor(data, source) {
		this.source = source;
		this.functions = [...data.functions];
		this.startStack(0, [source.nodes[0]]);
	}

	/** @param {number} shared @param {number[]} nodes */
	startStack(shared, nodes) {
		const { lists } = this;

		for (const node of nodes)
			lists.nodes.push(node);
		lists.shared.push(shared);
		lists.added.push(nodes.length);
		lists.weights.push(0);
		lists.seconds.push(0);
	}

	/** @param {string} name "" for no frame of its own */
	startGroup(name) {
		this.path = [];
		this.groupDepth = name ? 2 : 1;
		if (name)
			this.startStack(1, [2 * (this.functions.push([name, '', 'task', 0]) - 1)]);
	}

	/** @param {number} node @param {Amount} amount @returns {number} its number in the new tree */
	add(node, { weight, second }) {
		const { source, path, lists: { nodes, weights, seconds } } = this;
		const added = [];

		while (path.length && source.end(path[path.length - 1]) <= node)
			path.pop();
		for (let at = node; at !== (path.at(-1) ?? 0); at = source.parent(at))
			added.push(at);
		added.reverse();
		if (added.length)
			this.startStack(this.groupDepth + path.length, added.map(at => source.nodes[at]));
		for (const at of added)
			path.push(at);
		weights[weights.length - 1] += weight;
		seconds[seconds.length - 1] += second;
		this.whole[0] += weight;
		this.whole[1] += second;
		return nodes.length - 1;
	}

	/** Keeps only the functions that are used, in the order of their names. */
	finish() {
		const { functions, lists, whole } = this;
		const used = [...new Set(lists.nodes.map(node => node >> 1))]
			.sort((a, b) => compare(functions[a][0], functions[b][0]) || a - b);
		const numbers = new Int32Array(functions.length);

		used.forEach((func, number) => numbers[func] = number);
		return {
			...lists,
			nodes: lists.nodes.map(node => 2 * numbers[node >> 1] + node % 2),
			functions: used.map(func => functions[func]),
			function_sums: undefined,
			whole,
		};
	}
}
