// The tree that the graph shows: the profile seen from its roots, its leaves or one function.
// A frame's children are worked out when they are first needed, so a view costs what is visible.
'use strict';

class Frame {
	depth = 0;

	/** @param {Profile} profile @param {number} func @param {Frame | null} parent @param {boolean} inverted */
	constructor(profile, func, parent, inverted) {
		this.profile = profile;
		this.func = func;
		this.parent = parent;
		this.inverted = inverted;
		this.depth = parent ? parent.depth + 1 : 0;
		this.weight = 0;
		this.second = 0;
		/** Whether all its nodes are. */
		this.inlined = true;
		/** @type {number[]} The nodes that it merges, each as: node, weight, second. */
		this.parts = [];
		/** @type {Frame[] | null} */
		this.expanded = null;
	}

	/**
	 * @param {Profile} profile
	 * @param {boolean} inverted
	 * @param {number} merged the function whose calls become the root, or -1
	 */
	static root(profile, inverted, merged) {
		const root = new Frame(profile, merged < 0 ? profile.func(0) : merged, null, inverted);

		for (const node of merged < 0 ? [0] : profile.outermost(func => func === merged))
			root.add(node, profile.total(node).weight, profile.total(node).second);
		if (inverted && merged < 0)
			root.expand(visit => profile.eachStack((node, weight, second) => node && visit(node, weight, second)));
		return root;
	}

	/** @param {number} node @param {number} weight @param {number} second */
	add(node, weight, second) {
		const last = this.parts.length - 3;

		this.weight += weight;
		this.second += second;
		this.inlined &&= this.profile.isInlined(node);
		// Stacks that meet in a caller go on as one, or a deep trunk would be walked once for each.
		if (last >= 0 && this.parts[last] === node) {
			this.parts[last + 1] += weight;
			this.parts[last + 2] += second;
		} else {
			this.parts.push(node, weight, second);
		}
	}

	/** @param {(visit: (node: number, weight: number, second: number) => void) => void} eachNode */
	expand(eachNode) {
		/** @type {Map<number, Frame>} */
		const children = new Map();

		eachNode((node, weight, second) => {
			const func = this.profile.func(node);
			let child = children.get(func);

			if (!child)
				children.set(func, child = new Frame(this.profile, func, this, this.inverted));
			child.add(node, weight, second);
		});
		return this.expanded = [...children.values()].sort(heaviestFirst);
	}

	/** Heaviest first. @returns {Frame[]} */
	children() {
		const { parts, profile } = this;

		return this.expanded ?? this.expand(visit => {
			for (let i = 0; i < parts.length; i += 3) {
				const node = parts[i], parent = profile.parent(node);

				if (!this.inverted) {
					for (const child of profile.children(node)) {
						const { weight, second } = profile.total(child);

						visit(child, weight, second);
					}
				} else if (parent > 0) {
					visit(parent, parts[i + 1], parts[i + 2]);
				}
			}
		});
	}

	/** What ran in the frame itself; meaningful only top down. @returns {Amount} */
	self() {
		const amount = { weight: 0, second: 0 };

		for (let i = 0; i < this.parts.length; i += 3)
			addAmount(amount, this.profile.self(this.parts[i]));
		return amount;
	}

	/** The frames from the root to this one. */
	path() {
		const frames = [];

		for (let frame = /** @type {Frame | null} */ (this); frame; frame = frame.parent)
			frames.push(frame);
		return frames.reverse();
	}
}
