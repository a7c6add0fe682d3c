// The menu that saves a span, either side of a comparison, or the comparison.
import { Refusal, ask, spanArgument } from './daemon.js';
import { button, byId, element, showSentences } from './dom.js';

/**
 * @typedef {import('./spans.js').Span} Span
 * @typedef {import('./daemon.js').Query} Query
 */

const FORMATS = [
	{ format: 'html', text: 'Page', ending: '.html', title: 'One file to send, with the filters applied' },
	{ format: 'pprof', text: 'pprof', ending: '.pb.gz', title: 'Every sample and label, whatever the filters are' },
];

/** @param {Span} span */
const fileStem = ([start]) => new Date(start).toISOString().replace(/[-:]|\.\d+/g, '');

/** @param {Query} query @param {string} name */
async function save(query, name) {
	const summary = /** @type {HTMLElement} */ (byId('download').firstElementChild);

	byId('download').removeAttribute('open');
	summary.focus();
	showSentences('saving', [`Preparing ${name}…`]);
	try {
		const href = URL.createObjectURL((await ask('report', query)).body);

		element('a', { href, download: name }).click();
		URL.revokeObjectURL(href);
		showSentences('saving', []);
	} catch (error) {
		if (!(error instanceof Refusal))
			throw error;
		showSentences('saving', [`${name} was not saved: ${error.message}`]);
	}
}

/** @param {string} name @param {Span[]} spans the base comes first @param {Query} query */
function row(name, spans, query) {
	const [span, base] = spans.map(spanArgument).reverse();

	return element('li', {}, element('span', {}, name), ...FORMATS.map(({ format, text, ending, title }) =>
		button({ title, 'aria-label': `${name} as ${text}` }, () => save(
			{ ...query, ...format === 'pprof' && { coarse: '', label: [] }, span, base, format },
			spans.map(fileStem).join('-') + ending), text)));
}

/** @param {() => {spans: Span[], query: Query}} shown */
export function offerDownloads(shown) {
	const menu = byId('download');

	/** @type {HTMLElement} */ (menu.firstElementChild).onclick = () => {
		const { spans, query } = shown();
		const rows = spans.length > 1
			? [row('Before', [spans[0]], query), row('After', [spans[1]], query), row('Comparison', spans, query)]
			: spans.map(span => row('This span', [span], query));

		showSentences('saving', []);
		byId('downloads').replaceChildren(...rows);
	};
	menu.onkeydown = ({ key }) => key === 'Escape' ? menu.removeAttribute('open') : undefined;
	addEventListener('blur', () => menu.removeAttribute('open'));
	addEventListener('pointerdown', ({ target }) => menu.contains(/** @type {Node} */ (target)) || menu.removeAttribute('open'));
}
