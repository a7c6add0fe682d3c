// Choosing spans on the timeline, with a pointer or the keyboard.
import { notablePeak } from './activity.js';
import { around, shared } from './spans.js';

/**
 * @typedef {import('./spans.js').Span} Span
 * @typedef {'first' | 'second' | 'moved'} Role a span alone, one to compare with, or the latest in a new place
 */

/** How many pixels a click may miss by, and move. */
const SLACK = 4;

export class Picker {
	/**
	 * @param {import('./chart.js').Chart} chart
	 * @param {() => {span: Span | null, leaps: boolean}} movable what keys move, and whether by its whole length
	 * @param {(span: Span, role: Role) => void} onPick
	 */
	constructor(chart, movable, onPick) {
		this.chart = chart;
		this.movable = movable;
		this.onPick = onPick;
		/** @type {number | null} where a drag began */
		this.anchor = null;
		chart.svg.onpointerdown = event => this.startDrag(event);
		chart.svg.onpointermove = event => this.anchor !== null && chart.mark(chart.chosen, this.dragged(event));
		chart.svg.onpointerup = event => this.endDrag(event);
		chart.svg.onpointercancel = () => this.cancelDrag();
		chart.svg.onkeydown = event => this.press(event);
	}

	/** @param {PointerEvent} event */
	timeAt({ clientX }) {
		return this.chart.axis.timeAt(clientX - this.chart.svg.getBoundingClientRect().left);
	}

	/** @param {number} time @returns {Span} */
	clicked(time) {
		const { activity: { bars, stacks }, bands, axis } = this.chart, slack = SLACK * axis.msPerPixel;
		const peaks = stacks.map(notablePeak).flatMap(peak => peak ? [peak.span] : []);
		/** @type {Span[]} */
		const [here, near] = [[time, time + 1], [Math.floor(time - slack), Math.ceil(time + slack)]];

		return around([peaks.find(peak => shared(peak, near)) ?? bars.find(bar => shared(bar, here)) ??
			bars.find(bar => shared(bar, near)) ?? bands.find(band => shared(band.span, here))?.span ?? near]);
	}

	/** The whole bars that a drag touches, or without any its own ends. @param {PointerEvent} event @returns {Span} */
	dragged(event) {
		const time = this.timeAt(event), anchor = this.anchor ?? time;
		/** @type {Span} */
		const span = [Math.min(time, anchor), Math.max(time, anchor) + 1];
		const bars = this.chart.activity.bars.filter(bar => shared(bar, span));

		if (Math.abs(time - anchor) < SLACK * this.chart.axis.msPerPixel)
			return this.clicked(anchor);
		return bars.length ? around(bars) : span;
	}

	/** @param {PointerEvent} event */
	startDrag(event) {
		if (event.button || !this.chart.activity.held)
			return;
		this.anchor = this.timeAt(event);
		this.chart.svg.setPointerCapture(event.pointerId);
	}

	cancelDrag() {
		this.anchor = null;
		this.chart.mark(this.chart.chosen);
	}

	/** @param {PointerEvent} event */
	endDrag(event) {
		const span = this.anchor === null ? null : this.dragged(event);

		this.cancelDrag();
		if (span)
			this.onPick(span, event.shiftKey ? 'second' : 'first');
	}

	/** The first and last bar of a span; without any, the nearest. @param {Span} span */
	barsOf([start, end]) {
		const { bars } = this.chart.activity;
		const inside = bars.flatMap((bar, i) => shared(bar, [start + 1, end - 1]) ? [i] : []);
		const nearest = Math.max(bars.filter(bar => bar[0] < start).length - 1, 0);

		return [inside[0] ?? nearest, inside.at(-1) ?? nearest];
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const { bars } = this.chart.activity, { span, leaps } = this.movable();
		const [first, last] = this.barsOf(span ?? this.chart.axis.view), count = last - first + 1;
		const arrow = leaps && !event.shiftKey ? count : 1;
		/** @type {Record<string, number>} */
		const steps = { ArrowLeft: -arrow, ArrowRight: arrow, PageUp: -count, PageDown: count, Home: -first, End: bars.length - 1 - last };
		const step = steps[event.key];
		/** @param {number} index */
		const bar = index => bars[Math.min(Math.max(index, 0), bars.length - 1)];

		if (event.key === 'Escape')
			this.cancelDrag();
		if (step === undefined || event.altKey || event.ctrlKey || event.metaKey || !bars.length)
			return;
		event.preventDefault();
		this.onPick(around([bar(event.shiftKey ? first : first + step), bar(Math.max(last + step, event.shiftKey ? first : 0))]), 'moved');
	}
}
