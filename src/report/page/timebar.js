// The bar above the graph: it chooses samples by time and task, and groups them by a label.
'use strict';

const TIME_VIEWS = { '': 'Threads', 'processes': 'Processes', 'heat': 'Heat map', 'off': 'Hide' };

class TimeBar {
	/** @param {(changes: Partial<State>) => void} change */
	constructor(change) {
		this.change = change;
		this.canvas = /** @type {HTMLCanvasElement} */ (element('canvas', ''));
		this.canvas.id = 'time-canvas';
		this.canvas.tabIndex = 0;
		this.canvas.ariaLabel = 'Timeline. Drag to select. Arrow keys move the selection, and with Shift its end.';
		this.scroller = element('div', 'scroller', this.canvas);
		this.buttons = Object.entries(TIME_VIEWS).map(([view, name]) =>
			Object.assign(element('button', '', name), { id: `time-${view || 'threads'}`, onclick: () => change({ timeline: view }) }));
		this.views = element('div', 'switch', ...this.buttons);
		this.menu = /** @type {HTMLSelectElement} */ (byId('group'));
		this.menu.onchange = () => change({ group: this.menu.value, zoom: '' });
		this.clear = Object.assign(element('button', '', 'Clear selection'), { id: 'time-clear', onclick: () => change({ time: '', task: '' }) });
		this.selected = Object.assign(element('output', 'name'), { id: 'time-selected' });
		this.pointed = element('span', 'name quiet');
		byId('timeline').append(element('div', 'controls', this.views, this.clear, this.selected, this.pointed), this.scroller);

		this.steps = {
			parts: remembered((/** @type {TreeData} */ tree) => tree.parts ? new Parts(tree) : null),
			tree: remembered((/** @type {Parts} */ parts, /** @type {string[]} */ ...[time, task, slower, group]) =>
				parts.select(time, task, Number(slower), group)),
			calls: remembered((/** @type {Parts} */ parts, /** @type {string[]} */ ...[time, task]) => parts.distribution(time, task)),
			menu: remembered((/** @type {Parts} */ parts) => this.menu.replaceChildren(
				new Option('No grouping', ''), ...parts.keys.map(key => new Option(`Group by ${key}`, key)))),
			picture: remembered((/** @type {Parts} */ parts, /** @type {string} */ view, /** @type {string} */ task, /** @type {number} */ width) =>
				view === 'heat' ? new HeatMap(parts, task, width) : new Tracks(parts, view === 'processes' ? 'pid' : 'tid', width)),
		};
		/** @type {{parts: Parts, state: State} | null} */
		this.shown = null;
		/** @type {Tracks | HeatMap | null} */
		this.picture = null;
		/** @type {{x: number, y: number, span: Span | null} | null} Until it has moved, it is a click. */
		this.drag = null;
		this.listen();
	}

	/** The tree as the state narrows and groups it. @param {TreeData} tree @param {State} state */
	select(tree, state) {
		const parts = this.steps.parts(tree);

		return parts ? this.steps.tree(parts, state.time, state.task, state.slower, state.group) : tree;
	}

	/** The times of the calls in the selected time and task, if they were taken. @param {TreeData} tree @param {State} state */
	calls(tree, state) {
		const parts = this.steps.parts(tree);

		return parts?.isTimed ? this.steps.calls(parts, state.time, state.task) : NO_CALLS;
	}

	/** @param {TreeData} tree @param {State} state */
	show(tree, state) {
		const parts = this.steps.parts(tree);

		this.shown = parts && { parts, state };
		byId('timeline').hidden = !parts?.time;
		this.menu.hidden = !parts?.keys.length;
		if (!parts)
			return;

		const view = Object.hasOwn(TIME_VIEWS, state.timeline) ? state.timeline : '';

		this.steps.menu(parts);
		this.menu.value = parts.keys.includes(state.group) ? state.group : '';
		this.scroller.hidden = !parts.time || view === 'off';
		Object.keys(TIME_VIEWS).forEach((key, i) => this.buttons[i].setAttribute('aria-pressed', String(key === view)));
		this.describeSelection(parts, state);
		this.draw();
	}

	/** @param {Parts} parts @param {State} state */
	describeSelection(parts, state) {
		const { time, tree } = parts;
		const span = parts.readSpan(state.time), task = parts.readLabel(state.task) && state.task;
		const [weight, samples] = this.select(tree, state).whole, { unit } = tree.recordings[0];
		const isCoarse = time && time.coarse_ns > time.quantum_ns && (span?.[0] ?? 0) * time.quantum_ns < time.coarse_until_ns;

		this.clear.hidden = !span && !task;
		this.selected.textContent = [
			span && `${parts.writeSpan(span).replace(',', ' to ')} s`,
			task,
			(span || task) && unit !== 'samples' && weightText(weight, unit),
			(span || task) && countText(samples, parts.isTimed ? 'call' : 'sample'),
			time && !span && `Drag to select. Slices of ${weightText(time.quantum_ns, 'nanoseconds')}`,
			isCoarse && `only exact to ${weightText(time.coarse_ns, 'nanoseconds')} before ${secondsText(time.coarse_until_ns / 1e9)}`,
		].filter(Boolean).join(' · ');
	}

	draw() {
		const width = this.scroller.clientWidth;

		if (!this.shown || this.scroller.hidden || width < 100)
			return;

		const { parts, state } = this.shown, style = getComputedStyle(this.canvas);
		const picture = this.picture = this.steps.picture(parts, state.timeline, state.timeline === 'heat' ? state.task : '', width);
		const pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext('2d'));
		const colour = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`);

		this.canvas.width = width * devicePixelRatio;
		this.canvas.height = picture.height * devicePixelRatio;
		this.canvas.style.height = `${picture.height}px`;
		pen.scale(devicePixelRatio, devicePixelRatio);
		pen.font = '12px system-ui, sans-serif';
		pen.textBaseline = 'middle';
		picture.draw(pen, {
			running: colour('running'), waiting: colour('waiting'), empty: colour('bar'), text: colour('text'),
			quiet: colour('quiet'), accent: colour('accent'), chosen: colour('chosen'),
		}, this.drag?.span ?? parts.readSpan(state.time), state.task);
	}

	/** @param {PointerEvent} event */
	move({ offsetX: x, offsetY: y }) {
		const { drag, picture } = this;

		if (!picture)
			return;
		this.pointed.textContent = picture.describe(x, y);
		if (drag && (drag.span || Math.hypot(x - drag.x, y - drag.y) > 3)) {
			const ends = [...picture.spanAt(drag.x, drag.y), ...picture.spanAt(x, y)];

			drag.span = [Math.min(...ends), Math.max(...ends)];
			this.draw();
		}
	}

	/** A click on a track's name chooses its task, and one elsewhere on it all of the time. */
	release() {
		const { drag, picture, shown } = this;

		this.drag = null;
		if (!drag || !picture || !shown)
			return;
		if (drag.span || picture instanceof HeatMap) {
			this.change({ time: shown.parts.writeSpan(drag.span ?? picture.spanAt(drag.x, drag.y)) });
		} else if (drag.x < picture.left) {
			const label = picture.trackAt(drag.y)?.label ?? '';

			this.change({ task: label === shown.state.task ? '' : label });
		} else {
			this.change({ time: '' });
		}
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];

		if (!this.shown?.parts.time || event.altKey || event.ctrlKey || event.metaKey)
			return;

		const { parts, state } = this.shown, { first, end } = this.shown.parts.time;
		const span = parts.readSpan(state.time), step = Math.ceil((end - first) / 100);

		if (event.key === 'Escape' && (span || state.task)) {
			this.change({ time: '', task: '' });
		} else if (!direction) {
			return;
		} else if (!span) {
			this.change({ time: parts.writeSpan([first, first + step]) });
		} else if (event.shiftKey) {
			this.change({ time: parts.writeSpan([span[0], Math.min(Math.max(span[1] + direction * step, span[0] + 1), end)]) });
		} else {
			const shift = Math.min(Math.max(direction * step, first - span[0]), end - span[1]);

			this.change({ time: parts.writeSpan([span[0] + shift, span[1] + shift]) });
		}
		event.preventDefault();
	}

	listen() {
		this.canvas.onpointerdown = event => {
			if (event.button)
				return;
			this.canvas.setPointerCapture(event.pointerId);
			this.drag = { x: event.offsetX, y: event.offsetY, span: null };
		};
		this.canvas.onpointermove = event => this.move(event);
		this.canvas.onpointerup = () => this.release();
		this.canvas.onpointercancel = () => {
			this.drag = null;
			this.draw();
		};
		this.canvas.onpointerleave = () => this.pointed.textContent = '';
		this.canvas.onkeydown = event => this.press(event);
		addEventListener('resize', () => this.draw());
	}
}
