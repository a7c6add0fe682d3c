// Spans of time, and words for them in the browser's zone.

/** @typedef {[start: number, end: number]} Span in milliseconds since the Unix epoch */

export const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;

const DATES = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' });

/** @param {Span} a @param {Span} b */
export const overlap = (a, b) => a[0] < b[1] && a[1] > b[0];

/** @param {Span[]} spans at least one @returns {Span} */
export const around = spans => [Math.min(...spans.map(span => span[0])), Math.max(...spans.map(span => span[1]))];

/** @param {Span} span */
export const spanText = ([start, end]) => DATES.formatRange(start, end);

/** @param {number} ms */
export function lengthText(ms) {
	const [unit, name] = [[DAY, 'd'], [HOUR, 'h'], [MINUTE, 'min']].find(([size]) => ms >= 2 * size) ?? [SECOND, 's'];

	return `${Number((ms / unit).toFixed(1))} ${name}`;
}

/** What a report really stands for. @param {Record<string, number>} covered */
export function coverageText({ start, end, gaps, missing, repeated, damaged }) {
	const details = [
		lengthText(end - start),
		gaps && `${lengthText(missing)} without history`,
		repeated && `${lengthText(repeated)} twice, as the clock was set back`,
		damaged && `damaged files left out: ${damaged}`,
	];

	return `${spanText([start, end])} (${details.filter(Boolean).join('; ')})`;
}

/** At most `count` round times. @param {Span} span @param {number} count @returns {[number, string][]} */
export function roundTimes([start, end], count) {
	const steps = [1, 2, 5, 15, 30].flatMap(n => [n * SECOND, n * MINUTE]).concat(HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR);
	const least = (end - start) / count;
	const step = Math.min(...steps.filter(size => size >= least), Math.ceil(least / DAY) * DAY);
	/** @param {number} ms */
	const offset = ms => new Date(ms).getTimezoneOffset() * MINUTE;
	const times = [];

	for (let local = Math.ceil((start - offset(start)) / step) * step; local + offset(local) < end; local += step) {
		const date = new Date(local + offset(local + offset(local)));

		times.push([date.getTime(), local % DAY
			? date.toLocaleTimeString(undefined, { timeStyle: step < MINUTE ? 'medium' : 'short', hourCycle: 'h23' })
			: date.toLocaleDateString(undefined, { month: 'short', day: 'numeric' })]);
	}
	return times;
}
