// What the user has chosen, kept in the address after its "#", so that it can be passed on.

/**
 * @typedef {import('./spans.js').Span} Span
 * @typedef {object} Choice
 * @property {Span | null} span whose flame graph is shown
 * @property {Span | null} base what it is compared with
 * @property {Span | null} view the time on the timeline; else it follows the present
 * @property {string} last how many milliseconds it shows then; "" for all
 * @property {string} graph the flame graph's own state
 */

/** @param {string | null} text @returns {Span | null} */
function readSpan(text) {
	const [start, end] = text?.match(/^(\d{1,13})-(\d{1,13})$/)?.slice(1).map(Number) ?? [];

	return start < end ? [start, end] : null;
}

/** @returns {Choice} */
export function readChoice() {
	const given = new URLSearchParams(location.hash.slice(1));
	const span = readSpan(given.get('span'));

	return {
		span,
		base: span && readSpan(given.get('base')),
		view: readSpan(given.get('view')),
		last: given.get('last')?.match(/^[1-9]\d{3,10}$/)?.[0] ?? '',
		graph: given.get('graph') ?? '',
	};
}

/** @param {Choice} choice @param {boolean} isStep whether the Back button should undo it */
export function writeChoice(choice, isStep) {
	const address = new URL(location.href);

	address.hash = String(new URLSearchParams(Object.entries(choice).filter(([, value]) => value)
		.map(([key, value]) => [key, Array.isArray(value) ? value.join('-') : value])));
	if (address.href !== location.href)
		history[isStep ? 'pushState' : 'replaceState'](null, '', address);
}
