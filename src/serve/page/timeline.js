// The bars of the history, and choosing among them with a pointer or the keyboard.
import { SECOND, around, overlap, roundTimes, spanText } from './spans.js';

/**
 * @typedef {import('./spans.js').Span} Span
 * @typedef {[start: number, end: number, samples: number, lost: number, weight: number]} Bar
 * @typedef {{event: string | null, unit: string | null, bars: Bar[]}} Activity
 */

const TOP = 14, FLOOR = 84, LABEL_LINE = 97; // pixels
const PIXELS_PER_TICK = 110;
const NOTABLE_LOSS = 0.01;
const FIGURES = new Intl.NumberFormat(undefined, { notation: 'compact', maximumSignificantDigits: 3 });

/** @param {string} name @param {Record<string, string | number>} attributes @param {...(Node | string)} children */
function shape(name, attributes, ...children) {
	const element = document.createElementNS('http://www.w3.org/2000/svg', name);

	for (const [key, value] of Object.entries(attributes))
		element.setAttribute(key, String(value));
	element.append(...children);
	return element;
}

/** @param {Bar} bar */
const rate = ([start, end, , , weight]) => weight * SECOND / Math.max(end - start, 1);

export class Timeline {
	/** @param {(span: Span, isSecond: boolean) => void} onChoose */
	constructor(onChoose) {
		this.svg = document.getElementById('timeline');
		this.onChoose = onChoose;
		/** @type {Activity} */
		this.activity = { event: null, unit: null, bars: [] };
		/** @type {Span} */
		this.view = [0, 1];
		/** @type {{span: Span | null, base: Span | null}} */
		this.chosen = { span: null, base: null };
		/** @type {number | null} where a drag began */
		this.anchor = null;
		this.svg.onpointerdown = event => this.startDrag(event);
		this.svg.onpointermove = event => this.anchor !== null && this.drawMarks(this.dragged(event));
		this.svg.onpointerup = event => this.endDrag(event);
		this.svg.onpointercancel = () => this.cancelDrag();
		this.svg.onkeydown = event => this.press(event);
		new ResizeObserver(() => this.drawTicks()).observe(this.svg);
	}

	/** @param {Activity} activity @param {Span} view */
	show(activity, view) {
		// The bars must not move under the pointer.
		if (this.anchor !== null)
			return;
		this.activity = activity;
		this.view = view;
		this.drawTicks();
		this.drawBars();
		this.drawMarks();
	}

	/** @param {{span: Span | null, base: Span | null}} chosen */
	mark(chosen) {
		this.chosen = chosen;
		this.drawMarks();
	}

	/** @param {Span} span */
	place([start, end]) {
		const [first, last] = this.view, percent = (/** @type {number} */ ms) => `${100 * ms / (last - first)}%`;
		const left = Math.max(start, first);

		return { x: percent(left - first), width: percent(Math.max(Math.min(end, last) - left, 0)) };
	}

	/** @param {number} perSecond */
	rateText(perSecond) {
		return this.activity.unit === 'nanoseconds' ? `${FIGURES.format(perSecond / 1e9)} s per second`
			: `${FIGURES.format(perSecond)} per second`;
	}

	drawTicks() {
		const count = Math.max(this.svg.clientWidth / PIXELS_PER_TICK, 2);
		const times = this.activity.bars.length ? roundTimes(this.view, count) : [];

		document.getElementById('ticks').replaceChildren(...times.flatMap(([ms, text]) => {
			const { x } = this.place([ms, ms]);

			return [shape('line', { x1: x, x2: x, y1: 0, y2: LABEL_LINE }), shape('text', { x, dx: 4, y: LABEL_LINE }, text)];
		}));
	}

	drawBars() {
		const { event, bars } = this.activity;
		const peak = Math.max(0, ...bars.map(rate));

		document.getElementById('scale').textContent =
			bars.length ? `${event ?? 'Activity'}, up to ${this.rateText(peak)}` : 'No history in this time.';
		document.getElementById('bars').replaceChildren(...bars.map(bar => {
			const [start, end, samples, lost] = bar;
			// An idle time keeps a thin line, which a gap lacks.
			const height = 1 + (FLOOR - TOP) * rate(bar) / (peak || 1);
			const kind = lost > NOTABLE_LOSS * (samples + lost) ? 'lossy' : '';

			return shape('rect', { ...this.place([start, end]), y: FLOOR - height, height, class: kind },
				shape('title', {}, `${spanText([start, end])}\n${this.rateText(rate(bar))}\n${samples} samples, ${lost} lost`));
		}));
	}

	/** @param {Span | null} [dragged] */
	drawMarks(dragged = null) {
		const { span, base } = this.chosen;
		const marks = [[base, 'base', 'Before'], [span, 'span', base ? 'After' : ''], [dragged, 'span', '']];

		document.getElementById('marks').replaceChildren(...marks
			.filter(([marked]) => marked && overlap(marked, this.view))
			.flatMap(([marked, kind, label]) => {
				const place = this.place(marked);

				return [shape('rect', { ...place, y: 0.5, height: FLOOR, class: kind }),
					shape('text', { x: place.x, dx: 4, y: TOP - 2 }, label)];
			}));
	}

	/** @param {PointerEvent} event */
	timeAt({ clientX }) {
		const { left, width } = this.svg.getBoundingClientRect(), [start, end] = this.view;

		return Math.min(Math.max(start + (end - start) * (clientX - left) / width, start), end - 1);
	}

	/** The whole bars that a drag touches. @param {PointerEvent} event @returns {Span | null} */
	dragged(event) {
		const time = this.timeAt(event);
		const bars = this.activity.bars.filter(bar => overlap(bar, [Math.min(time, this.anchor), Math.max(time, this.anchor) + 1]));

		return bars.length ? around(bars) : null;
	}

	/** @param {PointerEvent} event */
	startDrag(event) {
		if (event.button)
			return;
		this.anchor = this.timeAt(event);
		this.svg.setPointerCapture(event.pointerId);
	}

	cancelDrag() {
		this.anchor = null;
		this.drawMarks();
	}

	/** @param {PointerEvent} event */
	endDrag(event) {
		const span = this.anchor === null ? null : this.dragged(event);

		this.cancelDrag();
		if (span)
			this.onChoose(span, event.shiftKey);
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const { bars } = this.activity, span = this.chosen.span ?? this.view;
		const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];

		if (event.key === 'Escape')
			this.cancelDrag();
		if (!step || event.altKey || !bars.length)
			return;
		event.preventDefault();

		const inside = bars.flatMap((bar, i) => overlap(bar, [span[0] + 1, span[1] - 1]) ? [i] : []);
		const first = (inside[0] ?? bars.length - 1) + (event.shiftKey ? 0 : step);
		const last = (inside.at(-1) ?? bars.length - 1) + step;

		if (first >= 0 && first <= last && last < bars.length)
			this.onChoose(around(bars.slice(first, last + 1)), false);
	}
}
