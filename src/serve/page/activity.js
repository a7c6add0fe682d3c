// The daemon's answer about a timeline, and what follows from it.
import { sum } from './rates.js';
import { shared, without } from './spans.js';

/**
 * @typedef {import('./spans.js').Span} Span
 * @typedef {[start: number, end: number, samples: number, lost: number, weight: number]} Bar
 * @typedef {{span: Span, rates: number[]}} Peak a bar's busiest window
 * @typedef {{recorded: number, rates: number[], peak?: Peak}} Stack a rate for each row, and the rest's
 * @typedef {object} Activity
 * @property {number} now
 * @property {Span | null} held
 * @property {string | null} event that of the bars
 * @property {{name: string, unit: string, spans: Span[]}[]} events
 * @property {string | null} group
 * @property {string[]} keys
 * @property {{value: string, command?: string}[]} rows
 * @property {Bar[]} bars
 * @property {Stack[]} stacks one for each bar
 * @property {Span[]} unread
 * @property {Span[]} damaged
 * @property {string[]} unapplied filters
 * @typedef {{span: Span, kind: 'event' | 'unread' | 'gap', text: string}} Band a time without bars
 */

/** @type {Activity} */
export const NO_ACTIVITY = {
	now: 0, held: null, event: null, events: [], group: null, keys: [], rows: [], bars: [], stacks: [],
	unread: [], damaged: [], unapplied: [],
};

/** A peak that is lower than this many times its bar is only noise. */
const NOTABLE_PEAK = 1.5;
const SHORT_ID = 12;

/** @param {Activity} activity @param {string | null} name */
const eventNamed = (activity, name) => activity.events.find(event => event.name === name);

/** @param {Activity} activity */
export const unitOf = activity => eventNamed(activity, activity.event)?.unit ?? '';

/** The milliseconds of a span in which it was recorded. @param {Activity} activity @param {string | null} name @param {Span} span */
export const recordedIn = (activity, name, span) => sum(eventNamed(activity, name)?.spans.map(some => shared(some, span)) ?? []);

/** The event that a span can show: that of the bars, if it has it. @param {Activity} activity @param {Span} span */
export const eventIn = (activity, span) =>
	[activity.event, ...activity.events.map(event => event.name)].find(name => recordedIn(activity, name, span)) ?? '';

/** @param {Stack} stack */
export const notablePeak = ({ rates, peak }) => peak && sum(peak.rates) > NOTABLE_PEAK * sum(rates) ? peak : null;

/** The rows' names, and then the rest's. @param {Activity} activity */
export function rowNames({ rows, group }) {
	return [...rows.map(({ value, command }) => {
		if (value === '[none]')
			return `no ${group}`;
		if (group === 'container' && /^[\da-f]{64}$/.test(value))
			return value.slice(0, SHORT_ID);
		return command ? `${command} (${value})` : value;
	}), 'others'];
}

/** @param {Activity} activity @param {number} row */
export function rowFigures({ stacks }, row) {
	return {
		mean: sum(stacks.map(stack => stack.rates[row] * stack.recorded)) / sum(stacks.map(stack => stack.recorded)),
		highest: Math.max(0, ...stacks.map(stack => Math.max(stack.rates[row], stack.peak?.rates[row] ?? 0))),
	};
}

/** @param {Activity} activity @param {Span} view @returns {Band[]} */
export function bandsOf(activity, view) {
	const { events, unread, damaged, held } = activity;
	const explained = [...eventNamed(activity, activity.event)?.spans ?? []];
	/** @type {Band[]} */
	const bands = [];
	/** @param {Span[]} spans @param {Band['kind']} kind @param {string} text */
	const add = (spans, kind, text) => {
		bands.push(...spans.flatMap(span => without(span, explained)).map(span => ({ span, kind, text })));
		explained.push(...spans);
	};

	for (const { name, spans } of events)
		add(spans, 'event', name);
	add(unread, 'unread', 'not read yet');
	add(damaged, 'unread', 'damaged');
	// The open window is no gap.
	if (held && view[0] < held[1])
		add([[view[0], Math.min(view[1], held[1])]], 'gap', 'nothing recorded');
	return bands.filter(band => shared(band.span, view));
}
