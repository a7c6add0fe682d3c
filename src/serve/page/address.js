// What the user has chosen, kept in the address after its "#", so that it can be passed on.

/**
 * @typedef {import('./spans.js').Span} Span
 * @typedef {object} Choice
 * @property {Span | null} span whose flame graph is shown; else that of the last minutes
 * @property {Span | null} base what it is compared with
 * @property {Span | null} view the time on the timeline; else it follows the present
 * @property {string} last how many milliseconds it shows then; "" for all
 * @property {string} event "" for the newest window's first
 * @property {string} group the key that splits the bars; "" lets the daemon choose
 * @property {string[]} label filters, as --label takes them
 * @property {string} exact "1" to read a long span from its pieces, and not from digests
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
		event: given.get('event') ?? '',
		group: given.get('group') ?? '',
		label: given.getAll('label').filter(Boolean),
		exact: given.get('exact') ? '1' : '',
		graph: given.get('graph') ?? '',
	};
}

/** Leaves out what is empty, and repeats the name for each item of a list. @param {Record<string, string | string[] | undefined>} values */
export function queryText(values) {
	return String(new URLSearchParams(Object.entries(values)
		.flatMap(([name, value]) => [value].flat().flatMap(item => item ? [[name, item]] : []))));
}

/** @param {Choice} choice @param {boolean} isStep whether the Back button should undo it */
export function writeChoice(choice, isStep) {
	const address = new URL(location.href);

	address.hash = queryText({ ...choice, span: choice.span?.join('-'), base: choice.base?.join('-'), view: choice.view?.join('-') });
	if (address.href !== location.href)
		history[isStep ? 'pushState' : 'replaceState'](null, '', address);
}
