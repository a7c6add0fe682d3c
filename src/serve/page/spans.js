// Spans of time, and words for them in the browser's zone.

/** @typedef {[start: number, end: number]} Span in milliseconds since the Unix epoch */

export const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;

// As the flame graph's page writes them, with the zone's name.
const DATES = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long', hourCycle: 'h23' });
const TIMES = new Intl.DateTimeFormat(undefined, { timeStyle: 'long', hourCycle: 'h23' });
const DAYS = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium' });

/** @typedef {readonly [number, number, ...number[]]} SpanFirst a span, or a list that starts with one */

/** @param {SpanFirst} a @param {SpanFirst} b @returns {number} the milliseconds that both hold */
export const shared = (a, b) => Math.max(Math.min(a[1], b[1]) - Math.max(a[0], b[0]), 0);

/** @param {SpanFirst[]} spans at least one @returns {Span} */
export const around = spans => [Math.min(...spans.map(span => span[0])), Math.max(...spans.map(span => span[1]))];

/** @param {Span} whole @param {Span[]} spans @returns {Span[]} the parts of `whole` that none of them holds */
export function without(whole, spans) {
	/** @type {Span[]} */
	const parts = [];
	let [start] = whole;

	for (const span of spans.filter(some => shared(some, whole)).sort((a, b) => a[0] - b[0])) {
		if (span[0] > start)
			parts.push([start, span[0]]);
		start = Math.max(start, span[1]);
	}
	return start < whole[1] ? [...parts, [start, whole[1]]] : parts;
}

/** @param {number} ms */
export const timeText = ms => TIMES.format(ms);

/** @param {number} ms */
export const zoneName = ms => TIMES.formatToParts(ms).find(part => part.type === 'timeZoneName')?.value ?? '';

/** @param {SpanFirst} span */
export function spanText([start, end]) {
	if (DAYS.format(start) !== DAYS.format(end) || zoneName(start) !== zoneName(end))
		return `${DATES.format(start)} – ${DATES.format(end)}`;
	return `${DATES.format(start).replace(zoneName(start), '').trim()} – ${TIMES.format(end)}`;
}

/** @param {number} ms */
export function lengthText(ms) {
	/** @type {[number, string][]} */
	const units = [[DAY, 'd'], [HOUR, 'h'], [MINUTE, 'min']];
	const [unit, name] = units.find(([size]) => ms >= 1.999 * size) ?? [SECOND, 's'];

	return `${Number((ms / unit).toFixed(ms < SECOND ? 3 : 1))} ${name}`;
}

/** At most `count` round times. @param {Span} span @param {number} count @returns {[number, string][]} */
export function roundTimes([start, end], count) {
	const steps = [1, 2, 5, 15, 30].flatMap(n => [n * SECOND, n * MINUTE]).concat(HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR);
	const least = (end - start) / count;
	const step = Math.min(...steps.filter(size => size >= least), Math.ceil(least / DAY) * DAY);
	/** @param {number} ms */
	const offset = ms => new Date(ms).getTimezoneOffset() * MINUTE;
	/** @type {[number, string][]} */
	const times = [];

	for (let local = Math.ceil((start - offset(start)) / step) * step; local + offset(local) < end; local += step) {
		const date = new Date(local + offset(local + offset(local)));

		times.push([date.getTime(), local % DAY
			? date.toLocaleTimeString(undefined, { timeStyle: step < MINUTE ? 'medium' : 'short', hourCycle: 'h23' })
			: date.toLocaleDateString(undefined, { month: 'short', day: 'numeric' })]);
	}
	return times;
}
