// What the user has chosen, kept in the address after its "#". Functions are known by their names
// there, so an address also suits another profile of the same program.
'use strict';

/** Each is left out of the address while it is empty. */
const EMPTY_STATE = Object.freeze({
	event: '', // its name
	view: '', // "bottom-up"
	widths: '', // "before"
	search: '',
	function: '', // the key of the chosen one
	merge: '', // the key of the function at the graph's root
	sort: '', // a column; after "-" in the reverse of its usual order
	table: '', // "off"
	theme: '', // "light" or "dark"
	timeline: '', // "processes", "heat" or "off"
	time: '', // the selected seconds: "1.2,1.4"
	task: '', // the selected track: "tid=12"
	group: '', // the key of a label
	zoom: '', // the keys of the frames below the root, joined by "."
	skip: '', // how many of that frame's widest children make room for the narrow ones
});

/** @typedef {Record<keyof typeof EMPTY_STATE, string>} State */

/** @returns {State} */
function readState() {
	const given = new URLSearchParams(location.hash.slice(1));

	return /** @type {State} */ (
		Object.fromEntries(Object.keys(EMPTY_STATE).map(key => [key, given.get(key) ?? ''])));
}

/** @param {State} state @param {boolean} isStep whether the Back button should undo it */
function writeState(state, isStep) {
	const address = new URL(location.href);

	address.hash = String(new URLSearchParams(Object.entries(state).filter(([, value]) => value)));
	if (address.href === location.href)
		return;
	// Inside a frame, the history is the outer page's.
	if (isStep && window.parent === window)
		history.pushState(null, '', address);
	else
		history.replaceState(null, '', address);
	dispatchEvent(new Event('statewritten'));
}

/** @param {Func} func */
function functionKey(func) {
	return hashText(`${func.kind}\n${func.file}\n${func.name}`).toString(36);
}

/** @param {Profile} profile @param {string} key @returns {number} -1 if there is none */
function findFunction(profile, key) {
	return key ? profile.functions.findIndex(func => func.kind !== 'root' && functionKey(func) === key) : -1;
}

/** @param {Frame} frame */
function zoomKey(frame) {
	return frame.path().slice(1).map(({ profile, func }) => functionKey(profile.functions[func])).join('.');
}

/** @param {Frame} zoom @param {string} text */
function findSkip(zoom, text) {
	const skip = Number(text);

	return skip && zoom.children()[skip]?.weight ? skip : 0;
}

/** Follows the path for as long as this profile has it. @param {Frame} root @param {string} path */
function findZoom(root, path) {
	let frame = root;

	for (const key of path ? path.split('.') : []) {
		const child = frame.children().find(({ func }) => functionKey(root.profile.functions[func]) === key);

		if (!child?.weight)
			break;
		frame = child;
	}
	return frame;
}
