// The menus of events and groups, the legend, and the filters.
import { rowFigures, rowNames, unitOf } from './activity.js';
import { button, byId, element, refill } from './dom.js';
import { rowClasses } from './palette.js';
import { rateText } from './rates.js';

/**
 * @typedef {import('./activity.js').Activity} Activity
 * @typedef {import('./address.js').Choice} Choice
 */

const KEY_NAMES = new Map([['unit', 'service'], ['container', 'container'], ['pid', 'process'], ['comm', 'command'], ['cgroup', 'cgroup']]);
const MOST_FILTERS = 32;

/** An open menu would close, so it is touched only if it has changed. @param {string} id @param {string[][]} items @param {string} chosen */
function fillMenu(id, items, chosen) {
	const menu = /** @type {HTMLSelectElement} */ (byId(id));

	if (String([...menu.options].map(option => [option.value, option.text])) !== String(items))
		menu.replaceChildren(...items.map(([value, text]) => new Option(text, value)));
	if (menu.value !== chosen)
		menu.value = chosen;
	menu.hidden = !items.length;
}

/** @param {(string | null)[]} names */
const distinct = names => [...new Set(names)].flatMap(name => name ? [name] : []);

export class Controls {
	/** @param {(event: string) => void} onEvent @param {(changes: Partial<Choice>) => void} change */
	constructor(onEvent, change) {
		const field = /** @type {HTMLInputElement} */ (byId('filter'));

		this.change = change;
		/** @type {string[]} */
		this.filters = [];
		byId('event').onchange = ({ target }) => onEvent(/** @type {HTMLSelectElement} */ (target).value);
		byId('group').onchange = ({ target }) => change({ group: /** @type {HTMLSelectElement} */ (target).value });
		byId('filtering').onsubmit = event => {
			event.preventDefault();
			this.toggle(field.value.trim().replace(/\s*(!?=)\s*/, '$1'));
			field.value = '';
		};
	}

	/** @param {string} filter */
	toggle(filter) {
		const others = this.filters.filter(some => some !== filter);

		this.change({ label: distinct(others.length < this.filters.length ? others : [...others, filter]).slice(-MOST_FILTERS) });
	}

	/** @param {Activity} activity @param {Choice} choice */
	show(activity, choice) {
		const event = choice.event || activity.event, group = choice.group || activity.group;
		const known = [...KEY_NAMES.keys()].filter(key => activity.keys.includes(key));
		const keys = distinct([...known, ...[...activity.keys].sort(), group]);
		const suggested = [...activity.rows.map(row => `${activity.group}=${row.value}`), ...keys.map(key => `${key}=`)];

		this.filters = choice.label;
		fillMenu('event', distinct([...activity.events.map(some => some.name), event]).map(name => [name, name]), event ?? '');
		fillMenu('group', keys.map(key => [key, `by ${KEY_NAMES.get(key) ?? `label ${key}`}`]), group ?? '');
		if (document.activeElement !== byId('filter'))
			byId('suggestions').replaceChildren(...suggested.map(value => element('option', { value })));
		refill('filters', choice.label.map(filter =>
			button({ 'data-key': filter, 'title': `Remove ${filter}`, 'aria-pressed': 'true' }, () => this.toggle(filter), element('span', { class: 'name' }, filter), ' ×')));
		refill('legend', rowNames(activity).flatMap((name, row) => this.legendItem(activity, name, row)));
	}

	/** @param {Activity} activity @param {string} name @param {number} row */
	legendItem(activity, name, row) {
		const { mean, highest } = rowFigures(activity, row), unit = unitOf(activity);
		const parts = [
			element('i', { class: rowClasses(activity)[row] }),
			element('span', { class: 'name' }, name),
			element('span', { class: 'quiet' }, highest > 10 * mean ? `up to ${rateText(highest, unit)}` : rateText(mean, unit)),
		];
		const figures = `${rateText(mean, unit)} on average, up to ${rateText(highest, unit)}`;

		if (row === activity.rows.length)
			return highest ? [element('span', { title: figures }, ...parts)] : [];

		const filter = `${activity.group}=${activity.rows[row].value}`;

		return [button({ 'data-key': filter, 'title': `${filter}\n${figures}\nPress to show only this`, 'aria-pressed': String(this.filters.includes(filter)) },
			() => this.toggle(filter), ...parts)];
	}
}
