// Figures and names as text. Text enters the page only through `element`, and never as markup.
'use strict';

const WHOLE_NUMBER = new Intl.NumberFormat('en-US');

/** @param {string} id */
function byId(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {string} className @param {...(Node | string)} children */
function element(tag, className, ...children) {
	const made = document.createElement(tag);

	if (className)
		made.className = className;
	made.append(...children);
	return made;
}

/** @param {number} share */
function percentText(share) {
	return share > 0 && share < 0.00005 ? '<0.01%' : `${(100 * share).toFixed(2)}%`;
}

/** In percentage points. @param {number} change */
function changeText(change) {
	const size = Math.abs(100 * change).toFixed(2);

	return Number(size) ? (change > 0 ? '+' : '−') + size : size;
}

/** @param {number} change */
function changeClass(change) {
	return Math.abs(change) < 0.00005 ? '' : change > 0 ? 'grew' : 'shrank';
}

/** @param {number} count @param {string} noun */
function countText(count, noun) {
	return `${WHOLE_NUMBER.format(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** As amounts.c writes them. @param {number} value @param {number} step @param {string[]} units */
function scaledText(value, step, units) {
	let power = 0;

	for (; value >= step && power < units.length - 1; power++)
		value /= step;
	return `${value.toFixed(!power || value >= 100 ? 0 : value >= 10 ? 1 : 2)} ${units[power]}`;
}

/** @param {number} weight @param {string} unit */
function weightText(weight, unit) {
	if (unit === 'nanoseconds')
		return scaledText(weight, 1000, ['ns', 'µs', 'ms', 's']);
	if (unit === 'bytes')
		return scaledText(weight, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB']);
	return weight < 1e6 ? WHOLE_NUMBER.format(weight) : scaledText(weight, 1000, ['', 'K', 'M', 'G', 'T', 'P', 'E']);
}

/** @param {number} cores */
function coresText(cores) {
	return `${cores > 0 && cores < 0.0005 ? '<0.001' : cores.toFixed(cores < 1 ? 3 : cores < 10 ? 2 : 1)} cores`;
}

/** @template {number | string} Key @param {Key} a @param {Key} b */
function compare(a, b) {
	return a < b ? -1 : Number(a > b);
}

/** @param {Func} func @param {boolean} inlined */
function nameElements(func, inlined) {
	const where = [func.file || (func.kind === 'kernel' ? 'kernel' : ''), inlined ? 'inlined' : ''];
	const text = where.filter(Boolean).join(', ');

	return [element('b', 'name', func.label), ...text ? [element('span', 'name quiet', text)] : []];
}

/** The whole name, unless that is shown already. @param {Func} func */
function fullNameElements({ name, label }) {
	return name === label ? [] : [element('div', 'name full quiet', name)];
}

/** "12.50% · 1.25 s · 5,000 samples", or the change. @param {Profile} profile @param {Amount} amount */
function amountText(profile, amount) {
	if (profile.compared) {
		const { before, after } = profile.shares(amount);

		return `${percentText(before)} → ${percentText(after)} (${changeText(after - before)} points)`;
	}

	const { unit, samples, cores_each } = profile.recordings[0];
	const parts = [percentText(shareOf(amount.weight, profile.whole.weight))];

	if (amount.weight) {
		if (cores_each)
			parts.push(coresText(amount.weight * cores_each));
		if (unit !== 'samples' || !samples)
			parts.push(weightText(amount.weight, unit));
		if (samples)
			parts.push(countText(amount.second, profile.latencies ? 'call' : 'sample'));
	}
	return parts.join(' · ');
}

/** What the tooltip and the status line say. @param {Frame} frame */
function describeFrame(frame) {
	const { profile } = frame;
	const lines = nameElements(profile.functions[frame.func], frame.inlined);

	lines.push(element('span', '', `${frame.inverted ? 'Share' : 'Total'} ${amountText(profile, frame)}`));
	if (!frame.inverted && frame.parent)
		lines.push(element('span', 'quiet', `Self ${amountText(profile, frame.self())}`));
	return lines;
}
