// What a report really stands for, and what makes it doubtful.
import { recordedIn } from './activity.js';
import { lengthText, shared, spanText } from './spans.js';

/**
 * @typedef {import('./spans.js').Span} Span
 * @typedef {{name: string, span: Span, missing: number, repeated: number, damaged: number, digests: number}} Side
 */

/** Windows end a little off the clock. */
const SLIVER = 0.01;

/** One side, or Before and After. @param {Headers} headers @returns {Side[]} */
export function readSides(headers) {
	const texts = ['Bpfprof-Base-Covers', 'Bpfprof-Covers'].flatMap(name => headers.get(name) ?? []);

	return texts.map((text, i) => {
		const { start, end, missing, repeated, damaged, digests } = Object.fromEntries(
			[...text.matchAll(/(\w+)=(\d+)/g)].map(([, name, value]) => [name, Number(value)]));

		return { name: texts.length > 1 ? ['Before: ', 'After: '][i] : '', span: [start, end], missing, repeated, damaged, digests };
	});
}

/** @param {Side[]} sides */
export const coverageText = sides =>
	sides.map(({ name, span }) => `${name}${spanText(span)} (${lengthText(span[1] - span[0])})`).join('. ');

/** The report says how much its sides share, and this says why. @param {Side[]} sides @param {Span[]} asked for each side */
function comparisonWarnings(sides, asked) {
	if (sides.length < 2)
		return [];

	const share = shared(sides[0].span, sides[1].span) / Math.min(...sides.map(({ span }) => span[1] - span[0]));
	const cause = shared(asked[0], asked[1]) ? 'overlap' : 'fall in one merged piece of the history';

	return [
		share > SLIVER ? `The spans ${cause}: choose ones further apart.` : '',
		sides.some(side => side.digests) ? 'Digests fold each side differently, so small changes may not be real.' : '',
	];
}

/** @param {Side[]} sides @param {Span[]} asked @param {import('./activity.js').Activity} activity @param {Span} view of the activity */
export function warnings(sides, asked, activity, view) {
	return [...comparisonWarnings(sides, asked), ...sides.flatMap(({ name, span, missing, repeated, damaged }) => {
		const length = span[1] - span[0], ofEvent = recordedIn(activity, activity.event, span);
		const isKnown = shared(span, view) === length && !activity.unread.length && span[1] <= (activity.held?.[1] ?? 0);

		return [
			missing && `Nothing was recorded for ${lengthText(missing)} of this ${lengthText(length)}.`,
			repeated && `${lengthText(repeated)} is here twice, as the clock was set back.`,
			damaged && `Damaged files are left out: ${damaged}.`,
			isKnown && ofEvent && ofEvent < (1 - SLIVER) * (length - missing) &&
				`${activity.event} was recorded for only ${lengthText(ofEvent)} of this span.`,
		].map(text => text ? name + text : '');
	})].filter(Boolean);
}
