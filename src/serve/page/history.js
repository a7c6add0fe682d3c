// Joins the address, the timeline and the viewer.
import { eventIn, recordedIn } from './activity.js';
import { queryText, readChoice, writeChoice } from './address.js';
import { Chart } from './chart.js';
import { Controls } from './controls.js';
import { coverageText, warnings } from './coverage.js';
import { spanArgument } from './daemon.js';
import { byId, showSentences } from './dom.js';
import { offerDownloads } from './downloads.js';
import { Feed } from './feed.js';
import { Picker } from './picker.js';
import { Plot } from './plot.js';
import { MINUTE, around, zoneName } from './spans.js';
import { StatusWatch } from './status.js';
import { onLogin, takeTokenFromAddress } from './token.js';
import { Viewer } from './viewer.js';

/**
 * @typedef {import('./spans.js').Span} Span
 * @typedef {import('./address.js').Choice} Choice
 */

const RECENT = 5 * MINUTE;
/** Up to this, the windows themselves are quick enough. */
const LONGEST_EXACT = 10.5 * MINUTE;
/** Digests fold each side differently, so a comparison is worth a longer wait. */
const LONGEST_COMPARED_EXACT = 121 * MINUTE;
const SYSTEM_IS_DARK = matchMedia('(prefers-color-scheme: dark)');
/** The keys of the flame graph's state that the Back button undoes. */
const GRAPH_ZOOM = ['zoom', 'skip', 'merge', 'time', 'task', 'slower'];
const BUTTON_KEYS = new Map([['a', 'whole'], ['c', 'compare'], ['l', 'latest'], ['z', 'narrow']]);

/** @param {Span} span @returns {Span} */
const lastMinutes = ([start, end]) => [Math.max(start, end - RECENT), end];

class HistoryPage {
	constructor() {
		this.choice = readChoice();
		/** @type {Span | null} the last minutes, as they were when the page opened */
		this.recent = null;
		this.wantsSecond = false;
		this.movesBase = false;
		this.window = 0;
		/** The event that the graph opens with, which new windows must not change. */
		this.opening = { subject: '', event: '' };
		this.chart = new Chart();
		this.picker = new Picker(this.chart,
			() => ({ span: this.movesBase && this.choice.base || this.span(), leaps: this.wantsSecond }),
			(span, role) => this.pick(span, role));
		this.plot = new Plot(this.chart);
		this.feed = new Feed(() => this.drawActivity());
		this.controls = new Controls(event => this.chooseEvent(event), changes => this.change(changes));
		this.viewer = new Viewer(graph => this.followGraph(graph), () => this.describeReport());
		this.status = new StatusWatch(status => {
			this.window = status.window;
			this.feed.follow(this.choice);
			this.feed.refresh(status);
		});
		this.listen();
		this.render();
		this.status.check();
	}

	span() {
		return this.choice.span ?? this.recent;
	}

	/** The base comes first. */
	spans() {
		return [this.choice.base, this.span()].flatMap(span => span ? [span] : []);
	}

	/** All of the report's query but its spans. */
	reportOptions() {
		const { event, group, label, exact } = this.choice, spans = this.spans();
		const isLong = spans.some(([start, end]) => end - start > (spans.length > 1 ? LONGEST_COMPARED_EXACT : LONGEST_EXACT));
		const key = ['unit', 'container', 'cgroup', 'pid'].includes(group) ? group : `label:${group}`;

		if (this.opening.subject !== String(spans))
			this.opening = { subject: String(spans), event: eventIn(this.feed.activity, spans[spans.length - 1]) };
		return {
			event: event || this.opening.event,
			sort: group && group !== 'comm' ? `${key},comm,dso,symbol` : '',
			label,
			coarse: isLong && !exact ? '1' : '',
		};
	}

	render() {
		const { base, view, last, graph } = this.choice, span = this.span();
		const theme = new URLSearchParams(graph).get('theme');

		document.documentElement.classList.toggle('dark', theme ? theme === 'dark' : SYSTEM_IS_DARK.matches);
		for (const button of byId('ranges').querySelectorAll('button'))
			button.setAttribute('aria-pressed', String(!view && button.value === last));
		for (const id of ['narrow', 'compare', 'whole', 'latest'])
			byId(id).toggleAttribute('disabled', !span);
		byId('download').hidden = !span;
		byId('compare').setAttribute('aria-pressed', String(this.wantsSecond || Boolean(base)));
		byId('hint').textContent = this.wantsSecond ? 'Now drag over the span to compare with, or press an arrow key.'
			: base ? '' : 'Drag over a span for its flame graph, and with Shift over another to compare.';
		this.controls.show(this.feed.activity, this.choice);
		this.chart.mark({ span, base });
		if (span && this.feed.hasAnswered) {
			this.viewer.show({ ...this.reportOptions(), span: spanArgument(span), base: base ? spanArgument(base) : '' }, this.spans(), graph);
		} else if (this.feed.hasAnswered) {
			this.viewer.question.drop();
			this.viewer.say(this.feed.fault || 'Waiting for the first window to close.');
		}
		this.describeReport();
	}

	drawActivity() {
		const { activity, view } = this.feed;

		// The bars must not move under the pointer.
		if (this.picker.anchor !== null)
			return;
		this.recent ??= activity.held && lastMinutes(activity.held);
		this.chart.show(activity, view);
		byId('zone').textContent = activity.held ? `Times in ${[...new Set(view.map(zoneName))].join(' and ')}` : '';
		this.render();
	}

	describeReport() {
		const { sides, asked, chosen } = this.viewer, { activity, view, fault } = this.feed;
		const { event, label } = this.choice;

		byId('covers').textContent = coverageText(sides);
		byId('coarse').hidden = !sides.some(side => side.digests);
		showSentences('warnings', [
			...fault && this.span() ? [fault] : [],
			...activity.unapplied.map(filter => `Only the graph follows the filter ${filter}: the bars lack that label.`),
			...sides.length === asked.length ? warnings(sides, asked, activity, view) : [],
		]);
		this.plot.show(chosen, { event: event || (activity.event ?? ''), label }, this.window);
	}

	/** @param {Partial<Choice>} changes */
	change(changes, isStep = true) {
		this.choice = { ...this.choice, ...'span' in changes && { exact: '' }, ...changes };
		writeChoice(this.choice, isStep);
		this.feed.follow(this.choice);
		this.render();
	}

	/** Of two spans, the earlier is the base. @param {Span} span @param {import('./picker.js').Role} role */
	pick(span, role) {
		const { base } = this.choice, { activity } = this.feed, shown = this.span(), event = eventIn(activity, span);
		const staying = role === 'moved' ? base && (this.movesBase ? shown : base) : role === 'second' && (base ?? shown);
		const other = this.wantsSecond ? shown : staying;

		this.wantsSecond = false;
		this.movesBase = Boolean(other && span[0] < other[0]);
		if (other)
			this.change(this.movesBase ? { base: span, span: other } : { base: other, span });
		else
			this.change({ span, base: null, ...event && event !== activity.event && { event } });
	}

	/** Moves to where it was recorded, if the span lacks it. @param {string} event */
	chooseEvent(event) {
		const { activity } = this.feed, span = this.span();
		const latest = activity.events.find(some => some.name === event)?.spans.at(-1);

		this.change({ event, ...span && latest && !recordedIn(activity, event, span) && { span: lastMinutes(latest), base: null } });
	}

	/** The graph's menu of events is the page's too. @param {string} text */
	followGraph(text) {
		const state = new URLSearchParams(text), earlier = new URLSearchParams(this.choice.graph);
		const event = this.feed.activity.events.find(some => some.name === state.get('event'))?.name;

		if (event)
			this.change({ event, graph: queryText({ ...Object.fromEntries(state), event: '' }) });
		else
			this.change({ graph: text }, GRAPH_ZOOM.some(key => state.get(key) !== earlier.get(key)));
	}

	toggleComparing() {
		this.wantsSecond = !this.wantsSecond && !this.choice.base;
		this.change({ base: null });
		if (this.wantsSecond)
			this.chart.svg.focus();
	}

	showLatest() {
		this.recent = null;
		this.feed.question.drop();
		this.feed.hasAnswered = this.wantsSecond = false;
		this.change({ span: null, base: null, view: null });
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const id = BUTTON_KEYS.get(event.key);

		if (event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLInputElement)
			return;
		if (event.key === '/') {
			event.preventDefault();
			this.viewer.search();
		} else if (id && !(event.target instanceof HTMLSelectElement)) {
			this.chart.svg.focus();
			byId(id).click();
		}
	}

	listen() {
		for (const button of byId('ranges').querySelectorAll('button'))
			button.onclick = () => this.change({ view: null, last: button.value });
		byId('latest').onclick = () => this.showLatest();
		byId('whole').onclick = () => this.change({ span: this.feed.whole() ?? this.span(), base: null });
		byId('narrow').onclick = () => this.change({ view: around(this.spans()), span: this.span() });
		byId('compare').onclick = () => this.toggleComparing();
		byId('exact').onclick = () => this.change({ exact: '1' });
		offerDownloads(() => ({ spans: this.spans(), query: this.reportOptions() }));
		onLogin(() => this.status.check());
		SYSTEM_IS_DARK.onchange = () => this.render();
		new ResizeObserver(() => this.drawActivity()).observe(byId('chart-width'));
		addEventListener('keydown', event => this.press(event));
		addEventListener('hashchange', () => {
			this.choice = readChoice();
			this.wantsSecond = false;
			this.feed.follow(this.choice);
			this.render();
		});
	}
}

if (!takeTokenFromAddress())
	new HistoryPage();
