// The flame graph: draws the rows that are in sight on a canvas, and follows the pointer and keys.
'use strict';

const ROW_HEIGHT = 20;
const LABEL_FONT = '12px system-ui, sans-serif';
const LABEL_MARGIN = 4;
/** So many rows stay in sight around the cursor, and above the frame that is zoomed to. */
const CONTEXT_ROWS = 3;

/**
 * @typedef {object} Scene
 * @property {Frame} zoom
 * @property {number} skip how many of its widest children are left out
 * @property {Palette} palette
 * @property {Uint8Array | null} marks the functions that the search found
 * @property {number} chosen a function, or -1
 */

class Graph {
	/** @param {Scene} scene @param {(frame: Frame, skip: number) => void} onZoom */
	constructor(scene, onZoom) {
		this.scene = scene;
		this.onZoom = onZoom;
		this.view = byId('graph');
		this.canvas = /** @type {HTMLCanvasElement} */ (byId('canvas'));
		this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext('2d'));
		this.width = this.view.clientWidth;
		this.layout = new Layout(scene.zoom, scene.skip, this.width);
		/** The frame that the arrow keys move from. */
		this.cursor = scene.zoom;
		/** @type {Box | null} */
		this.hovered = null;

		new ResizeObserver(() => this.draw()).observe(this.view);
		this.view.addEventListener('scroll', () => this.hover(null));
		this.view.addEventListener('focus', () => this.draw());
		this.view.addEventListener('blur', () => this.draw());
		this.canvas.addEventListener('mousemove', event => this.hover(event));
		this.canvas.addEventListener('mouseleave', () => this.hover(null));
		// After the first of a double click, another frame lies under the pointer.
		this.canvas.addEventListener('click', event => event.detail < 2 && this.enter(this.boxUnder(event)));
		this.showZoom();
	}

	/** @param {Scene} scene */
	show(scene) {
		const { cursor, scene: earlier } = this;

		this.scene = scene;
		if (scene.zoom === earlier.zoom && scene.skip === earlier.skip) {
			this.draw();
			return;
		}
		this.layout = new Layout(scene.zoom, scene.skip, this.width);
		this.showZoom();
		if (scene.zoom.path()[0] !== earlier.zoom.path()[0] && cursor !== earlier.zoom)
			this.moveTo(this.counterpart(cursor));
	}

	/** The same place in another view, or else the same function where it is first seen. @param {Frame} frame */
	counterpart(frame) {
		const { layout, scene: { zoom } } = this;
		const [root] = zoom.path(), func = findFunction(zoom.profile, functionKey(frame.profile.functions[frame.func]));

		if (root.inverted === frame.inverted)
			return layout.boxOf(findZoom(root, zoomKey(frame)))?.frame ?? zoom;
		return layout.rows.flat().find(box => box.frame.func === func && !box.narrow)?.frame ?? zoom;
	}

	/** In pixels, of whole rows. */
	margin() {
		return ROW_HEIGHT * Math.min(CONTEXT_ROWS, Math.floor(this.view.clientHeight / ROW_HEIGHT / 4));
	}

	/** How far to scroll for what lies under the zoomed frame to fill the view. */
	zoomTop() {
		return Math.max(this.scene.zoom.depth * ROW_HEIGHT - this.margin(), 0);
	}

	showZoom() {
		this.growTo(this.zoomTop() + this.view.clientHeight);
		this.view.scrollTop = this.zoomTop();
		this.moveTo(this.scene.zoom);
	}

	/** Puts the cursor on a frame, and scrolls until it and a few rows around it are in sight. @param {Frame} frame */
	moveTo(frame) {
		const { view } = this;
		const margin = this.margin();
		const top = frame.depth * ROW_HEIGHT;
		const isOutOfSight = top > view.scrollTop + view.clientHeight;

		this.cursor = frame;
		this.growTo(top + view.clientHeight);
		if (isOutOfSight || top - margin < view.scrollTop)
			view.scrollTop = top - margin;
		else
			view.scrollTop = Math.max(view.scrollTop, top + ROW_HEIGHT + margin - view.clientHeight);
		byId('status').replaceChildren(...frame.weight ? describeFrame(frame) : []);
		byId('empty').hidden = frame.weight > 0;
		this.hover(null);
	}

	/** @param {string} key @returns {boolean} whether the graph has a use for it */
	press(key) {
		const { cursor, layout } = this;

		switch (key) {
		case 'ArrowLeft': this.moveTo(layout.beside(cursor, -1)); break;
		case 'ArrowRight': this.moveTo(layout.beside(cursor, 1)); break;
		case 'ArrowUp': this.moveTo(cursor.parent ?? cursor); break;
		case 'ArrowDown': this.moveTo(layout.below(cursor)); break;
		case 'Enter': this.enter(layout.boxOf(cursor)); break;
		default: return false;
		}
		this.view.focus();
		return true;
	}

	/** Narrow frames are spread out if that brings any into sight, or else the first is. @param {Box | null} box */
	enter(box) {
		if (!box)
			return;

		const { frame, frame: { parent } } = box;
		const spreadWidth = frame.weight * this.layout.scale * this.width / box.width;

		if (box.narrow > 1 && parent && spreadWidth >= NARROWEST && frame.profile.reachesLimit(frame))
			this.onZoom(parent, parent.children().indexOf(frame));
		else
			this.onZoom(frame, 0);
	}

	/** @param {MouseEvent} event */
	boxUnder(event) {
		return this.layout.boxAt(event.offsetX, Math.floor((event.offsetY + this.view.scrollTop) / ROW_HEIGHT));
	}

	/** @param {MouseEvent | null} event */
	hover(event) {
		const tooltip = byId('tooltip');
		const box = event && this.boxUnder(event);

		if (!event || box !== this.hovered) {
			this.hovered = box;
			this.canvas.style.cursor = box ? 'pointer' : '';
			tooltip.hidden = !box;
			if (box)
				tooltip.replaceChildren(...box.narrow ? this.describeNarrow(box) :
					[...describeFrame(box.frame), ...fullNameElements(box.frame.profile.functions[box.frame.func])]);
			this.draw();
		}
		if (event && box) {
			const { offsetWidth, offsetHeight } = tooltip;
			const fitsBelow = event.clientY + 18 + offsetHeight < innerHeight;

			tooltip.style.left = `${Math.max(4, Math.min(event.clientX + 12, innerWidth - offsetWidth - 16))}px`;
			tooltip.style.top = `${Math.max(4, event.clientY + (fitsBelow ? 18 : -offsetHeight - 10))}px`;
		}
	}

	/** @param {Box} box */
	describeNarrow(box) {
		const share = box.width / this.layout.scale / box.frame.profile.whole.weight;

		return [element('b', 'name', `${countText(box.narrow, 'frame')} too narrow to draw`),
			element('span', '', `Together ${percentText(share)}`),
			element('span', 'quiet', 'Click to zoom in')];
	}

	/** @param {number} bottom in pixels from the top of the graph */
	growTo(bottom) {
		if (this.width !== this.view.clientWidth) {
			this.width = this.view.clientWidth;
			this.layout = new Layout(this.scene.zoom, this.scene.skip, this.width);
			if (!this.layout.boxOf(this.cursor))
				this.cursor = this.scene.zoom;
		}
		this.layout.extendTo(bottom / ROW_HEIGHT + 20);
		byId('extent').style.height =
			`${Math.max(this.layout.rows.length * ROW_HEIGHT, this.zoomTop() + this.view.clientHeight)}px`;
	}

	/** @param {number} width @param {number} height in the screen's own pixels */
	clear(width, height) {
		if (this.canvas.width !== width || this.canvas.height !== height)
			Object.assign(this.canvas, { width, height });
		this.pen.resetTransform();
		this.pen.clearRect(0, 0, width, height);
	}

	draw() {
		const { canvas, pen, view } = this;
		const height = view.clientHeight;

		canvas.style.height = `${height}px`;
		this.growTo(view.scrollTop + height);
		canvas.style.width = `${this.width}px`;
		this.clear(Math.round(this.width * devicePixelRatio), Math.round(height * devicePixelRatio));

		const top = Math.round(view.scrollTop);
		const last = Math.min((top + height) / ROW_HEIGHT, this.layout.rows.length);

		pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
		pen.font = LABEL_FONT;
		pen.textBaseline = 'middle';
		pen.strokeStyle = this.scene.palette.text;
		for (let depth = Math.max(0, Math.floor(top / ROW_HEIGHT)); depth < last; depth++) {
			for (const box of this.layout.rows[depth])
				this.drawBox(box, depth * ROW_HEIGHT - top);
		}
	}

	/** @param {Box} box @param {number} y */
	drawBox(box, y) {
		const { pen, scene: { palette, marks, zoom, skip, chosen } } = this;
		const { frame, narrow } = box;
		const x = Math.round(box.x);
		const width = Math.max(Math.round(box.x + box.width) - x - 1, 1);
		const matches = marks?.[frame.func];
		const isCropped = frame.depth < zoom.depth || (frame === zoom && skip > 0);
		const faded = box !== this.hovered && !narrow && (marks ? !matches : isCropped);

		pen.globalAlpha = faded ? 0.4 : 1;
		// In a comparison the colour is the finding, so a match keeps it.
		pen.fillStyle = narrow ? palette.narrow :
			matches && !frame.profile.compared ? palette.match : palette.ofFrame(frame);
		pen.fillRect(x, y, width, ROW_HEIGHT - 1);
		if (narrow && marks) {
			pen.fillStyle = palette.match;
			pen.fillRect(x, y, Math.min(Math.ceil(this.matchedWidth(box, marks)), width), ROW_HEIGHT - 1);
		}

		pen.globalAlpha = faded || narrow ? 0.7 : 1;
		pen.fillStyle = palette.text;
		if (width > 28)
			pen.fillText(this.label(box, width - 2 * LABEL_MARGIN), x + LABEL_MARGIN, y + ROW_HEIGHT / 2, width - 2 * LABEL_MARGIN);

		const hasCursor = frame === this.cursor && document.activeElement === this.view;

		if (hasCursor || box === this.hovered || (frame.func === chosen && !narrow)) {
			const line = pen.lineWidth = hasCursor ? 2 : 1;

			pen.strokeRect(x + line / 2, y + line / 2, width - line, ROW_HEIGHT - 1 - line);
		}
	}

	/** How much of a box of narrow frames the search found. @param {Box} box @param {Uint8Array} marks */
	matchedWidth({ frame, narrow }, marks) {
		const siblings = frame.parent?.children() ?? [];
		const first = siblings.indexOf(frame);
		let weight = 0;

		for (let i = first; i < first + narrow; i++)
			weight += marks[siblings[i].func] * siblings[i].weight;
		return weight * this.layout.scale;
	}

	/** @param {Box} box @param {number} room in pixels */
	label({ frame, narrow }, room) {
		const { pen, scene: { zoom, skip } } = this;
		const func = frame.profile.functions[frame.func];

		if (narrow)
			return clippedText(pen, countText(narrow, 'narrow frame'), room);
		if (frame === zoom && skip)
			return clippedText(pen, `${func.label}, without its ${countText(skip, 'widest frame')}`, room);
		return fittedName(pen, func, room);
	}
}
