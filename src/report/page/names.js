// Names that must fit a box or a cell. A function's own name comes last, so its scope gives way first.
'use strict';

/** What follows a function's name to mark a closure, or a compiler's copy. */
const NAME_SUFFIX = /::[{$']|\.(\d|(cold|constprop|isra|llvm|lto_priv|part)\b|func\d)/y;

/** No cell is wide enough for more characters, and laying them out takes time. */
const LONGEST_PART = 1000;

/** "a::b::c" gives "a::b" and "::c". @param {Func} func @returns {[string, string]} */
function splitName(func) {
	const { label } = func;
	let cut = 0, depth = 0, splitsAtDots = true;

	for (let i = 0; i < label.length && isFunction(func); i++) {
		if ('<([{'.includes(label[i])) {
			depth++;
		} else if ('>)]}'.includes(label[i])) {
			depth = Math.max(depth - 1, 0);
		} else if (!depth) {
			NAME_SUFFIX.lastIndex = i;
			if (NAME_SUFFIX.test(label))
				break;
			if (label.startsWith('::', i) || (label[i] === '.' && splitsAtDots))
				cut = i;
			// A file's name may follow.
			splitsAtDots &&= !' :'.includes(label[i]);
		}
	}
	return [label.slice(0, cut), label.slice(cut)];
}

/** About how many of its characters fit. @param {CanvasRenderingContext2D} pen @param {string} text @param {number} room */
function fittingLength(pen, text, room) {
	// No letter is narrower than 3 pixels, and a template's name can have thousands.
	const start = text.slice(0, Math.max(room / 3, 0));

	return Math.floor(start.length * Math.min(shareOf(room, pen.measureText(start).width), 1));
}

/** @param {CanvasRenderingContext2D} pen @param {string} text @param {number} room in pixels */
function clippedText(pen, text, room) {
	if (fittingLength(pen, text, room) === text.length)
		return text;
	return `${text.slice(0, fittingLength(pen, text, room - 10)).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** @param {CanvasRenderingContext2D} pen @param {Func} func @param {number} room in pixels */
function fittedName(pen, func, room) {
	if (fittingLength(pen, func.label, room) === func.label.length)
		return func.label;

	const [scope, own] = splitName(func);
	const spare = room - 10 - pen.measureText(own.slice(0, room / 3)).width;

	if (!scope || spare < 20)
		return clippedText(pen, scope ? own.replace(/^(::|\.)/, '') : own, room);

	const tail = scope.slice(-spare / 3);

	return `…${tail.slice(tail.length - fittingLength(pen, tail, spare)).replace(/^[\udc00-\udfff]/, '')}${own}`;
}

/** @param {Func} func */
function nameCell(func) {
	const [scope, own] = splitName(func);
	const parts = [element('span', 'scope', scope.slice(0, LONGEST_PART)), element('span', 'own', own.slice(0, LONGEST_PART))];

	if (func.inlined)
		parts.push(element('span', 'quiet', ' (inlined)'));
	return Object.assign(element('td', 'name', element('div', '', ...parts)), { title: func.name });
}
