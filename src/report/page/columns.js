// The columns of the tables. Those of the styles "file" and "minor" give way in a narrow panel.
'use strict';

/**
 * @typedef {object} Column
 * @property {string} id "" if it cannot be sorted by
 * @property {string} title
 * @property {string} style class names
 * @property {(func: number) => HTMLElement} cell
 * @property {(func: number) => number | string} sortKey which rises in its usual order
 */

/**
 * Its usual order is by size, whatever the sign: what shrank most matters as much as what grew most.
 * @param {string} id @param {string} title @param {string} style
 * @param {(func: number) => number} value @param {(value: number, cell: HTMLElement) => Node | string} content
 * @returns {Column}
 */
function numberColumn(id, title, style, value, content) {
	return {
		id, title, style: `number ${style}`,
		sortKey: func => -Math.abs(value(func)),
		cell(func) {
			const cell = element('td', this.style);

			cell.append(content(value(func), cell));
			return cell;
		},
	};
}

/** @param {number} share @param {HTMLElement} cell */
function shareWithMeter(share, cell) {
	cell.style.setProperty('--share', `${100 * share}%`);
	return percentText(share);
}

/**
 * The columns that show an amount: its share, and its weight or its change.
 * @param {Profile} profile @param {string} id @param {string} title @param {(func: number) => Amount} amount
 */
function amountColumns(profile, id, title, amount) {
	if (profile.compared) {
		return [
			numberColumn(id, `${title} after`, 'wide minor', func => profile.shares(amount(func)).after, percentText),
			numberColumn(`${id}-change`, `${title} ±`, '', func => profile.change(amount(func)),
				change => element('span', changeClass(change), changeText(change))),
		];
	}

	const { unit, cores_each } = profile.recordings[0];

	return [
		numberColumn(id, title, 'meter', func => shareOf(amount(func).weight, profile.whole.weight), shareWithMeter),
		numberColumn('', '', cores_each ? 'amount wide minor' : 'amount minor', func => amount(func).weight,
			weight => !weight ? '' : cores_each ? coresText(weight * cores_each) : weightText(weight, unit)),
	];
}

/** @param {Distribution[]} latencies by function */
function latencyColumns(latencies) {
	/** @param {string} id @param {string} title @param {string} style @param {number} percent */
	const percentile = (id, title, style, percent) => numberColumn(id, title, `wide ${style}`,
		func => latencies[func].percentile(percent), ns => weightText(ns, 'nanoseconds'));

	return [
		numberColumn('calls', 'Calls', 'minor', func => latencies[func].calls, calls => weightText(calls, '')),
		percentile('median', 'Median', 'minor', 50),
		percentile('p99', '99%', '', 99),
		percentile('maximum', 'Maximum', 'minor', 100),
	];
}

/** @param {Profile} profile @param {string} title @returns {Column} */
function nameColumn({ functions }, title) {
	return {
		id: 'name', title, style: 'name',
		sortKey: func => functions[func].label,
		cell: func => nameCell(functions[func]),
	};
}

/** @param {Profile} profile @returns {Column} */
function fileColumn({ functions }) {
	return {
		id: 'file', title: 'File', style: 'file',
		sortKey: func => functions[func].file,
		cell: func => Object.assign(element('td', 'file', functions[func].file), { title: functions[func].file }),
	};
}

/** Those of the table of functions. @param {Profile} profile */
function functionColumns(profile) {
	const { functions, latencies } = profile;
	const self = amountColumns(profile, 'self', 'Self', func => profile.functionSelf(func));

	return [
		...amountColumns(profile, 'total', 'Total', func => profile.functionTotal(func)),
		// Only the function that was timed has any self.
		...latencies ? latencyColumns(latencies) : self,
		nameColumn(profile, 'Function'),
		...functions.some(func => func.file && !['kernel', 'jit'].includes(func.kind)) ? [fileColumn(profile)] : [],
	];
}
