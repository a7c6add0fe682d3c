// Where times and rates lie in a chart, and the lines and labels that say so.
import { shape } from './dom.js';
import { rateText, roundRate } from './rates.js';
import { roundTimes } from './spans.js';

const PIXELS_PER_TICK = 100;
/** More than a character of the charts' font takes. */
const CHARACTER = 7;
const LEAST_WIDTH = 2;

/** @param {string} text */
export const widthOf = text => CHARACTER * text.length;

export class TimeAxis {
	/** @param {import('./spans.js').Span} view @param {number} width in pixels */
	constructor(view, width) {
		this.view = view;
		this.width = width;
		this.msPerPixel = (view[1] - view[0]) / Math.max(width, 1);
	}

	/** @param {number} ms */
	x(ms) {
		return Math.min(Math.max((ms - this.view[0]) / this.msPerPixel, 0), this.width);
	}

	/** @param {number} x */
	timeAt(x) {
		return Math.round(Math.min(Math.max(this.view[0] + x * this.msPerPixel, this.view[0]), this.view[1] - 1));
	}

	/** However short a span is, it can be seen. @param {import('./spans.js').SpanFirst} span */
	place([start, end]) {
		const width = Math.max(this.x(end) - this.x(start), LEAST_WIDTH);

		return { x: Math.min(this.x(start), this.width - width), width };
	}

	/** @param {number} baseline of the labels, to which the lines reach */
	ticks(baseline) {
		return roundTimes(this.view, Math.max(this.width / PIXELS_PER_TICK, 1)).flatMap(([ms, text]) => {
			const x = this.x(ms), line = shape('line', { x1: x, x2: x, y1: 0, y2: baseline });

			return x + widthOf(text) < this.width ? [line, shape('text', { x: x + 4, y: baseline }, text)] : [line];
		});
	}
}

export class RateAxis {
	/** @param {number} highest @param {string} unit @param {number} top @param {number} floor in pixels */
	constructor(highest, unit, top, floor) {
		this.highest = highest;
		this.unit = unit;
		this.floor = floor;
		this.pixelsEach = (floor - top) / (highest || 1);
	}

	/** @param {number} rate */
	y(rate) {
		return this.floor - rate * this.pixelsEach;
	}

	/** One line at a round rate. */
	rule() {
		if (!this.highest)
			return [];

		const rate = roundRate(this.highest, this.unit), y = Math.round(this.y(rate)) + 0.5;

		return [shape('line', { x1: 0, x2: '100%', y1: y, y2: y }), shape('text', { x: 2, y: y + 12 }, rateText(rate, this.unit))];
	}
}
