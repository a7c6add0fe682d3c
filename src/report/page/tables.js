// The table of functions, and the callers and callees of the chosen one.
'use strict';

/** Rows are made so many at a time, as the user scrolls. */
const ROW_BATCH = 60;
/** So many callers or callees are listed until the user asks for more. */
const FIRST_CALLS = 8;
/** The focus follows its row no further down a new table. */
const MOST_ROWS_TO_FOCUS = 2000;

/** Rows that can be chosen by pointer or keys. The whole table is one stop of the Tab key. */
class RowList {
	/**
	 * @param {Profile} profile @param {HTMLElement[]} headings @param {Column[]} columns @param {number[]} funcs
	 * @param {(func: number) => void} onChoose
	 */
	constructor(profile, headings, columns, funcs, onChoose) {
		this.functions = profile.functions;
		this.columns = columns;
		this.funcs = funcs;
		this.onChoose = onChoose;
		this.chosen = -1;
		/** @type {HTMLElement[]} */
		this.rows = [];
		this.body = element('tbody', '');
		this.table = element('table', '', element('thead', '', element('tr', '', ...headings)), this.body);
	}

	/** @param {number} count */
	addRows(count) {
		for (const func of this.funcs.slice(this.rows.length, this.rows.length + count)) {
			const row = element('tr', '', ...this.columns.map(column => column.cell(func)));
			const index = this.rows.push(row) - 1;

			row.tabIndex = index ? -1 : 0;
			row.dataset.key = functionKey(this.functions[func]);
			row.setAttribute('aria-current', String(func === this.chosen));
			row.addEventListener('focus', () => this.rows.forEach(other => other.tabIndex = other === row ? 0 : -1));
			row.addEventListener('click', () => this.onChoose(func));
			row.addEventListener('keydown', event => this.press(event, index));
			this.body.append(row);
		}
	}

	/** @param {string} text */
	addRemark(text) {
		const cell = Object.assign(element('td', '', text), { colSpan: this.columns.length });

		this.body.append(element('tr', '', cell));
	}

	/** @param {KeyboardEvent} event @param {number} index */
	press(event, index) {
		const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];

		if (step)
			this.rows[index + step]?.focus();
		else if (event.key === 'Enter' || event.key === ' ')
			this.onChoose(this.funcs[index]);
		else
			return;
		event.preventDefault();
	}

	/** @param {number} func */
	mark(func) {
		this.chosen = func;
		this.rows.forEach((row, i) => row.setAttribute('aria-current', String(this.funcs[i] === func)));
	}
}

/**
 * @param {Profile} profile
 * @param {Uint8Array | null} marks the functions to list, or null for all
 * @param {string} sort as in the state
 * @param {(sort: string) => void} onSort
 * @param {(func: number) => void} onChoose
 */
function showFunctions(profile, marks, sort, onSort, onChoose) {
	const panel = byId('functions');
	const columns = functionColumns(profile), focused = focusedKey(panel);
	const reversed = sort.startsWith('-');
	const sorted = columns.find(({ id }) => id && id === sort.slice(Number(reversed))) ?? columns[0];
	const funcs = [...profile.functions.keys()].filter(func =>
		isFunction(profile.functions[func]) && (!marks || marks[func]) &&
		profile.reachesLimit(profile.functionTotal(func)));
	const headings = columns.map(column => {
		const heading = element('th', column.style);

		if (column.id) {
			const button = heading.appendChild(element('button', '', column.title));

			button.id = `sort-${column.id}`;
			button.addEventListener('click', () => onSort(column === sorted && !reversed ? `-${column.id}` : column.id));
		}
		if (column === sorted)
			heading.setAttribute('aria-sort', column.style.includes('number') === reversed ? 'ascending' : 'descending');
		return heading;
	});
	const list = new RowList(profile, headings, columns, funcs, onChoose);
	const keys = profile.functions.map((_, func) => sorted.sortKey(func)), sign = reversed ? -1 : 1;

	funcs.sort((a, b) => sign * compare(keys[a], keys[b]));
	list.addRows(ROW_BATCH + Math.min(focused ? funcs.indexOf(findFunction(profile, focused)) : 0, MOST_ROWS_TO_FOCUS));
	list.table.classList.toggle('crowded', Boolean(profile.latencies));
	if (!funcs.length)
		list.addRemark(marks ? 'No function matches.' : 'No functions.');
	panel.replaceChildren(list.table);
	panel.scrollTop = 0;
	panel.onscroll = () => {
		if (panel.scrollTop + 2 * panel.clientHeight > panel.scrollHeight)
			list.addRows(ROW_BATCH);
	};
	return list;
}

/** @param {Profile} profile @param {Call[]} sorted @param {'callers' | 'callees'} side @param {(func: number) => void} onChoose */
function showCalls(profile, sorted, side, onChoose) {
	const calls = new Map(sorted.map(call => [call.func, call]));
	const columns = [
		...amountColumns(profile, 'total', 'Total', other => /** @type {Call} */ (calls.get(other))),
		nameColumn(profile, side === 'callers' ? 'Called by' : 'Calls'),
	];
	const headings = columns.map(column => element('th', column.style, column.title));
	const list = new RowList(profile, headings, columns, [...calls.keys()], onChoose);
	const more = element('button', 'more');
	/** @param {number} count */
	const extend = count => {
		list.addRows(count);
		more.hidden = list.rows.length === calls.size;
		more.textContent = `${WHOLE_NUMBER.format(calls.size - list.rows.length)} more…`;
	};

	extend(FIRST_CALLS);
	more.addEventListener('click', () => {
		const next = list.rows.length;

		extend(ROW_BATCH);
		list.rows[next].focus();
	});
	if (!calls.size)
		list.addRemark(`No ${side}.`);
	byId(side).replaceChildren(list.table, more);
}

/** @param {Profile} profile @param {number} func or -1 @param {(func: number) => void} onChoose */
function showDetails(profile, func, onChoose) {
	byId('details-hint').hidden = func >= 0;
	for (const id of ['details-head', 'chosen-full', 'callers', 'callees'])
		byId(id).hidden = func < 0;
	if (func < 0)
		return;
	byId('chosen').replaceChildren(...nameElements(profile.functions[func], profile.functions[func].inlined),
		element('div', 'quiet', `Total ${amountText(profile, profile.functionTotal(func))}`),
		element('div', 'quiet', `Self ${amountText(profile, profile.functionSelf(func))}`));
	byId('chosen-full').replaceChildren(...fullNameElements(profile.functions[func]));

	const { callers, callees } = profile.calls(func);

	showCalls(profile, callers, 'callers', onChoose);
	showCalls(profile, callees, 'callees', onChoose);
	byId('details').scrollTop = 0;
}
