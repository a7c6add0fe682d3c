// Where frames lie at one zoom and width. Rows are laid out as far as they are needed.
'use strict';

/** Frames narrower than this many pixels, or below the percent limit, are drawn together as one box. */
const NARROWEST = 1.5;
/** Rows past the visible ones are laid out, for a true scroll bar, until this many nodes are used. */
const LOOK_AHEAD = 50000;

/**
 * @typedef {object} Box
 * @property {Frame} frame
 * @property {number} x
 * @property {number} width
 * @property {number} narrow if not 0, the box stands for so many frames, of which `frame` is the first
 */

class Layout {
	/** @param {Frame} zoom @param {number} skip how many of its widest children to leave out @param {number} width */
	constructor(zoom, skip, width) {
		this.zoom = zoom;
		this.shownChildren = zoom.children().slice(skip);
		this.scale = shareOf(width, skip ? this.shownChildren.reduce((sum, child) => sum + child.weight, 0) : zoom.weight);
		/** @type {Box[][]} */
		this.rows = zoom.weight ? zoom.path().map(frame => [{ frame, x: 0, width, narrow: 0 }]) : [];
		this.complete = !zoom.weight;
		this.work = 0;
	}

	/** @param {number} rowCount */
	extendTo(rowCount) {
		while (!this.complete && (this.rows.length < rowCount || this.work < LOOK_AHEAD)) {
			/** @type {Box[]} */
			const row = [];

			for (const box of this.rows[this.rows.length - 1]) {
				if (!box.narrow)
					this.placeChildren(box, row);
			}
			if (row.length)
				this.rows.push(row);
			else
				this.complete = true;
		}
	}

	/** @param {Box} box @param {Box[]} row */
	placeChildren(box, row) {
		/** @type {Box | null} */
		let rest = null;
		let x = box.x;

		this.work += box.frame.parts.length / 3;
		for (const frame of box.frame === this.zoom ? this.shownChildren : box.frame.children()) {
			const width = frame.weight * this.scale;

			if (width >= NARROWEST && !rest && frame.profile.reachesLimit(frame)) {
				row.push({ frame, x, width, narrow: 0 });
				x += width;
			} else if (width) {
				rest ??= { frame, x, width: 0, narrow: 0 };
				rest.width += width;
				rest.narrow++;
			}
		}
		if (rest && rest.width >= NARROWEST)
			row.push(rest);
	}

	/** @param {number} x @param {number} depth */
	boxAt(x, depth) {
		return this.rows[depth]?.find(box => x >= box.x && x < box.x + box.width) ?? null;
	}

	/**
	 * The frame next to one, in its row. A box of narrow frames is entered by its first.
	 * @param {Frame} frame @param {number} step -1 or 1
	 */
	beside(frame, step) {
		const row = this.rows[frame.depth] ?? [];

		return row[row.findIndex(box => box.frame === frame) + step]?.frame ?? frame;
	}

	/** @param {Frame} frame */
	below(frame) {
		this.extendTo(frame.depth + 2);
		return this.rows[frame.depth + 1]?.find(box => box.frame.parent === frame)?.frame ?? frame;
	}

	/** @param {Frame} frame */
	boxOf(frame) {
		this.extendTo(frame.depth + 1);
		return this.rows[frame.depth]?.find(box => box.frame === frame) ?? null;
	}
}
