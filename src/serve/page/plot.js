// The chosen function's rate over the timeline's view, so that one sees when it began.
import { RateAxis } from './axis.js';
import { Question, spanArgument } from './daemon.js';
import { byId, element, shape } from './dom.js';
import { rateText, sum } from './rates.js';
import { HOUR, MINUTE, SECOND, spanText } from './spans.js';

/**
 * @typedef {{name: string, file: string, kind: string}} Func
 * @typedef {{dso: string, self: (number | null)[], total: (number | null)[]}} Row
 * @typedef {{unit: string, start_time_ns: number, step_ns: number, covered_ns: number[], folded: number, rows: Row[]}} Series
 */

const TOP = 2, FLOOR = 39; // pixels
/** Each step costs the daemon about one file. From a minute on, those are digests. */
const MOST_STEPS = 160;
const STEPS = [100, 200, 500, SECOND, 2 * SECOND, 5 * SECOND, 10 * SECOND, MINUTE, 10 * MINUTE, HOUR];

/** @param {number} length of the view @param {number} window */
function stepFor(length, window) {
	return STEPS.find(step => step >= window && step * MOST_STEPS >= length) ?? Math.ceil(length / MOST_STEPS / HOUR) * HOUR;
}

export class Plot {
	/** @param {import('./chart.js').Chart} chart whose axis it shares */
	constructor(chart) {
		this.chart = chart;
		/** @type {Func | null} */
		this.func = null;
		/** @type {Series | null} */
		this.series = null;
		this.subject = '';
		this.question = new Question('series', async ({ body }, signal) => {
			const series = JSON.parse(await body.text());

			if (!signal.aborted)
				this.series = series;
			this.draw();
		}, refusal => this.clear(refusal.status === 404 ? 'nothing was recorded in this time' : refusal.message));
	}

	/** @param {string} remark */
	clear(remark) {
		this.series = null;
		byId('plot').replaceChildren();
		this.caption(remark);
	}

	/** @param {...(Node | string)} remark */
	caption(...remark) {
		byId('plotted').replaceChildren(...this.func ? [element('b', { class: 'name', title: this.func.name }, this.func.name)] : [],
			element('span', { class: 'quiet' }, ...remark));
	}

	/** @param {Func | null} func @param {import('./daemon.js').Query} filters @param {number} window its length */
	show(func, filters, window) {
		const { view } = this.chart.axis, step = stepFor(view[1] - view[0], window);
		// A view that follows the present is asked about only now and then.
		const grain = step * Math.ceil(Math.max((view[1] - view[0]) / 30, 2 * SECOND) / step);
		const span = spanArgument([Math.floor(view[0] / grain) * grain, Math.ceil(view[1] / grain) * grain]);
		const subject = JSON.stringify([func, filters]);

		this.func = func && func.kind !== 'task' && this.chart.activity.held ? func : null;
		if (!this.func) {
			this.question.drop();
			this.subject = '';
			this.clear('Choose a function in the graph or its table to see it over time.');
			return;
		}
		if (subject !== this.subject)
			this.clear('loading…');
		this.subject = subject;

		const query = { ...filters, function: this.func.name, span, step: `${step}ms`, coarse: '1' };

		if (this.question.differsFrom(query))
			this.question.ask(query);
		this.draw();
	}

	draw() {
		if (!this.series || !this.func)
			return;

		const { unit, rows, covered_ns: covered, folded } = this.series, { file } = this.func;
		const own = rows.filter(row => !file || row.dso === file);
		/** @param {'self' | 'total'} column */
		const rates = column => covered.map((_, step) => sum(own.map(row => row[column][step] ?? 0)));
		const totals = rates('total'), selves = rates('self');
		const axis = new RateAxis(Math.max(...totals), unit, TOP, FLOOR);
		const mean = sum(totals.map((rate, step) => rate * covered[step])) / sum(covered);

		byId('plot').replaceChildren(...covered.flatMap((ns, step) => ns ? this.step(step, totals[step], selves[step], axis) : []));
		this.caption(`up to ${rateText(axis.highest, unit)}, ${rateText(mean, unit)} on average${folded ? ' (more, if digests have folded its stacks: zoom in to be exact)' : ''} `,
			element('i', { class: 'total' }), 'total ', element('i', { class: 'self' }), 'self');
	}

	/** @param {number} index @param {number} total @param {number} self @param {RateAxis} axis */
	step(index, total, self, axis) {
		const { start_time_ns: start, step_ns: length, unit } = /** @type {Series} */ (this.series);
		/** @type {import('./spans.js').Span} */
		const span = [(start + index * length) / 1e6, (start + (index + 1) * length) / 1e6];
		const { view } = this.chart.axis, place = this.chart.axis.place(span);

		return span[1] <= view[0] || span[0] >= view[1] ? [] : [shape('g', {},
			shape('rect', { ...place, y: 0, height: FLOOR, class: 'target' }),
			shape('rect', { ...place, y: axis.y(total), height: total * axis.pixelsEach + 1, class: 'total' }),
			shape('rect', { ...place, y: axis.y(self), height: self * axis.pixelsEach, class: 'self' }),
			shape('title', {}, `${spanText(span)}\nTotal: ${rateText(total, unit)}\nSelf: ${rateText(self, unit)}`))];
	}
}
