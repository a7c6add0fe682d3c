// Draws the timeline: stacked bars, what lies between them, and the chosen spans.
import { NO_ACTIVITY, bandsOf, notablePeak, rowNames, unitOf } from './activity.js';
import { RateAxis, TimeAxis, widthOf } from './axis.js';
import { byId, shape } from './dom.js';
import { rowClasses } from './palette.js';
import { rateText, sum } from './rates.js';
import { shared, spanText } from './spans.js';

/**
 * @typedef {import('./spans.js').Span} Span
 * @typedef {{span: Span | null, base: Span | null}} Chosen
 */

const TOP = 16, FLOOR = 100, LABEL_LINE = 116; // pixels
const NOTABLE_LOSS = 0.01;

/** @param {{x: number, width: number}} place @param {number[]} rates @param {RateAxis} axis @param {string[]} classes */
function stacked(place, rates, axis, classes) {
	let below = 0;

	return rates.flatMap((rate, row) => {
		below += rate;
		return rate ? [shape('rect', { ...place, y: axis.y(below), height: rate * axis.pixelsEach, class: classes[row] })] : [];
	});
}

export class Chart {
	constructor() {
		this.svg = byId('timeline');
		this.activity = NO_ACTIVITY;
		this.axis = new TimeAxis([0, 1], 0);
		/** @type {import('./activity.js').Band[]} */
		this.bands = [];
		this.classes = rowClasses(NO_ACTIVITY);
		/** @type {Chosen} */
		this.chosen = { span: null, base: null };
	}

	/** @param {import('./activity.js').Activity} activity @param {Span} view */
	show(activity, view) {
		const highest = Math.max(0, ...activity.stacks.map(stack => sum((notablePeak(stack) ?? stack).rates)));
		const rates = new RateAxis(highest, unitOf(activity), TOP, FLOOR);

		this.activity = activity;
		this.axis = new TimeAxis(view, this.svg.getBoundingClientRect().width);
		this.classes = rowClasses(activity);
		this.bands = bandsOf(activity, view);
		byId('ticks').replaceChildren(...activity.held ? this.axis.ticks(LABEL_LINE) : []);
		byId('bands').replaceChildren(...this.bands.map(band => this.band(band)));
		byId('bars').replaceChildren(...activity.bars.map((_, i) => this.bar(i, rates)));
		byId('peaks').replaceChildren(...activity.stacks.map(notablePeak).flatMap(peak => peak
			? [shape('g', {}, ...stacked(this.axis.place(peak.span), peak.rates, rates, this.classes), this.title(peak.span, peak.rates))] : []));
		byId('rule').replaceChildren(...rates.rule());
		this.mark(this.chosen);
	}

	/** @param {import('./spans.js').SpanFirst} span @param {number[]} rates @param {...string} more */
	title(span, rates, ...more) {
		const unit = unitOf(this.activity), names = rowNames(this.activity);
		const rows = rates.flatMap((rate, row) => rate ? [`${names[row]}: ${rateText(rate, unit)}`] : []);

		return shape('title', {}, [spanText(span), `In all: ${rateText(sum(rates), unit)}`, ...rows, ...more].join('\n'));
	}

	/** @param {number} index @param {RateAxis} axis */
	bar(index, axis) {
		const bar = this.activity.bars[index], { rates } = this.activity.stacks[index];
		const [, , samples, lost] = bar, place = this.axis.place(bar);
		const isLossy = lost > NOTABLE_LOSS * (samples + lost);

		// An idle time keeps a thin line, which a gap lacks.
		return shape('g', {},
			shape('rect', { ...place, y: 0, height: FLOOR, class: 'target' }),
			...stacked(place, rates, axis, this.classes),
			shape('rect', { ...place, y: FLOOR, height: isLossy ? 4 : 1, class: isLossy ? 'lossy' : 'rest' }),
			this.title(bar, rates, `${samples} samples, ${lost} lost`));
	}

	/** @param {import('./activity.js').Band} band */
	band({ span, kind, text }) {
		const place = this.axis.place(span);

		return shape('g', { class: kind },
			shape('rect', { ...place, y: TOP, height: FLOOR - TOP }),
			shape('text', { x: place.x + place.width / 2, y: FLOOR - 20 }, widthOf(text) < place.width ? text : ''),
			shape('title', {}, `${spanText(span)}\n${text}`));
	}

	/** @param {Chosen} chosen @param {Span | null} [dragged] */
	mark(chosen, dragged = null) {
		const { span, base } = this.chosen = chosen;
		/** @param {Span | null} marked @param {string} kind */
		const box = (marked, kind) => marked && shared(marked, this.axis.view)
			? [shape('rect', { ...this.axis.place(marked), y: 0.5, height: FLOOR, class: kind })] : [];

		byId('marks').replaceChildren(...box(base, 'base'), ...box(span, 'span'), ...box(dragged, 'span'),
			...base && span ? this.sideNames(base, span) : []);
	}

	/** Each at its span's start, unless the two would meet or leave the chart. @param {Span} base @param {Span} span */
	sideNames(base, span) {
		const after = Math.min(Math.max(this.axis.x(span[0]), widthOf('Before ')), this.axis.width - widthOf('After '));
		const before = Math.min(this.axis.x(base[0]), after - widthOf('Before '));

		return [{ marked: base, x: before, text: 'Before' }, { marked: span, x: after, text: 'After' }]
			.filter(({ marked }) => shared(marked, this.axis.view))
			.map(({ x, text }) => shape('text', { x: x + 4, y: TOP - 4 }, text));
	}
}
