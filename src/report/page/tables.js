// The table of functions, and the callers and callees of the chosen one.
'use strict';

/** Rows are made so many at a time, as the user scrolls. */
const ROW_BATCH = 60;
/** So many callers or callees are listed until the user asks for more. */
const FIRST_CALLS = 8;

/**
 * @typedef {object} Column
 * @property {string} id
 * @property {string} title
 * @property {string} style class names
 * @property {(func: number) => HTMLElement} cell
 * @property {(a: number, b: number) => number} compare in its usual order
 */

/**
 * The columns that show an amount: its share, and its weight or its change.
 * @param {Profile} profile @param {string} key @param {string} name @param {(func: number) => Amount} amount
 * @returns {Column[]}
 */
function amountColumns(profile, key, name, amount) {
	/** @type {(id: string, title: string, style: string, value: (func: number) => number, fill: (cell: HTMLElement, value: number) => void) => Column} */
	const column = (id, title, style, value, fill) => ({
		id, title, style,
		compare: (a, b) => value(b) - value(a),
		cell(func) {
			const cell = element('td', style);

			fill(cell, value(func));
			return cell;
		},
	});
	/** @param {HTMLElement} cell @param {number} share */
	const fillShare = (cell, share) => {
		cell.append(percentText(share));
		cell.classList.toggle('meter', !profile.compared);
		cell.style.setProperty('--share', `${100 * share}%`);
	};

	if (!profile.compared) {
		return [
			column(key, name, 'number', func => shareOf(amount(func).weight, profile.whole.weight), fillShare),
			column('', '', 'number amount', func => amount(func).weight,
				(cell, weight) => cell.append(weight ? weightText(weight, profile.recordings[0].unit) : '')),
		];
	}
	return [
		column(key, `${name} after`, 'wide number share', func => profile.shares(amount(func)).after, fillShare),
		column(`${key}-change`, `${name} ±`, 'number', func => profile.change(amount(func)),
			(cell, change) => cell.append(element('span', changeClass(change), changeText(change)))),
	];
}

/** @param {Profile} profile @param {'name' | 'file'} id @param {string} title @returns {Column} */
function textColumn({ functions }, id, title) {
	return {
		id, title, style: id,
		compare: (a, b) => Number(functions[a][id] > functions[b][id]) - Number(functions[a][id] < functions[b][id]),
		cell: func => Object.assign(element('td', id, functions[func][id]), { title: functions[func][id] }),
	};
}

/** Rows that can be chosen by pointer or keys. The whole table is one stop of the Tab key. */
class RowList {
	/**
	 * @param {HTMLElement[]} headings @param {Column[]} columns @param {number[]} funcs
	 * @param {(func: number) => void} onChoose
	 */
	constructor(headings, columns, funcs, onChoose) {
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
			row.setAttribute('aria-current', String(func === this.chosen));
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
	const columns = [
		...amountColumns(profile, 'total', 'Total', func => amountAt(profile.functionTotal, func)),
		...amountColumns(profile, 'self', 'Self', func => amountAt(profile.functionSelf, func)),
		textColumn(profile, 'name', 'Function'),
		...profile.functions.some(func => func.file && !['kernel', 'jit'].includes(func.kind)) ? [textColumn(profile, 'file', 'Shared object')] : [],
	];
	const reversed = sort.startsWith('-');
	const sorted = columns.find(({ id }) => id && id === sort.slice(Number(reversed))) ?? columns[0];
	const funcs = [...profile.functions.keys()].filter(func =>
		!['root', 'task'].includes(profile.functions[func].kind) && (!marks || marks[func]) &&
		profile.reachesLimit(amountAt(profile.functionTotal, func)));
	const headings = columns.map(column => {
		const heading = element('th', column.style);

		if (column.id) {
			const button = heading.appendChild(element('button', '', column.title));

			button.id = `sort-${column.id}`;
			button.addEventListener('click', () => {
				onSort(column === sorted && !reversed ? `-${column.id}` : column.id);
				byId(button.id).focus();
			});
		}
		if (column === sorted)
			heading.setAttribute('aria-sort', column.style.includes('number') === reversed ? 'ascending' : 'descending');
		return heading;
	});
	const list = new RowList(headings, columns, funcs, onChoose);

	funcs.sort(reversed ? (a, b) => sorted.compare(b, a) : sorted.compare);
	list.addRows(ROW_BATCH);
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

/** @param {Profile} profile @param {number} func @param {'callers' | 'callees'} side @param {(func: number) => void} onChoose */
function showCalls(profile, func, side, onChoose) {
	const calls = new Map(profile.calls(func, side).map(call => [call.func, call]));
	const columns = [
		...amountColumns(profile, 'total', 'Total', other => /** @type {Call} */ (calls.get(other))),
		textColumn(profile, 'name', side === 'callers' ? 'Called by' : 'Calls'),
	];
	const headings = columns.map(column => element('th', column.style, column.title));
	const list = new RowList(headings, columns, [...calls.keys()], onChoose);
	const more = element('button', 'more');
	/** @param {number} count */
	const extend = count => {
		list.addRows(count);
		more.hidden = list.rows.length === calls.size;
		more.textContent = `${WHOLE_NUMBER.format(calls.size - list.rows.length)} more…`;
	};

	extend(FIRST_CALLS);
	more.addEventListener('click', () => extend(ROW_BATCH));
	if (!calls.size)
		list.addRemark(`No ${side}.`);
	byId(side).replaceChildren(list.table, more);
}

/** @param {Profile} profile @param {number} func or -1 @param {(func: number) => void} onChoose */
function showDetails(profile, func, onChoose) {
	const hadFocus = byId('details').contains(document.activeElement);

	byId('details-hint').hidden = func >= 0;
	for (const id of ['details-head', 'callers', 'callees'])
		byId(id).hidden = func < 0;
	if (func < 0)
		return;
	byId('chosen').replaceChildren(...nameElements(profile.functions[func], false),
		element('div', 'quiet', `Total ${amountText(profile, amountAt(profile.functionTotal, func))}`),
		element('div', 'quiet', `Self ${amountText(profile, amountAt(profile.functionSelf, func))}`));
	showCalls(profile, func, 'callers', onChoose);
	showCalls(profile, func, 'callees', onChoose);
	byId('details').scrollTop = 0;
	if (hadFocus)
		byId('merge').focus();
}
