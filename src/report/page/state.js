// What the user has chosen, kept in the address after its "#". Functions are known by their names
// there, so an address also suits another profile of the same program.
'use strict';

/** Each is left out of the address while it is empty. */
const EMPTY_STATE = Object.freeze({
	event: '', // its name
	view: '', // "bottom-up"
	widths: '', // "before"
	search: '',
	regex: '', // "on"
	names: '', // "full" or "short"
	function: '', // the key of the chosen one
	merge: '', // the key of the function at the graph's root
	sort: '', // a column; after "-" in the reverse of its usual order
	table: '', // "off"
	theme: '', // "light" or "dark"
	timeline: '', // "processes", "heat" or "off"
	time: '', // the selected seconds: "1.2,1.4"
	task: '', // the selected track: "tid=12"
	slower: '', // the nanoseconds below which calls are left out
	group: '', // the key of a label
	zoom: '', // the keys of the frames below the root, joined by "."
	skip: '', // how many of that frame's widest children make room for the narrow ones
});

/** Ends the key of a function's inlined copies. */
const INLINED_MARK = '_';

/** @typedef {Record<keyof typeof EMPTY_STATE, string>} State */

/** @returns {State} */
function readState() {
	const given = new URLSearchParams(location.hash.slice(1));

	return /** @type {State} */ (
		Object.fromEntries(Object.keys(EMPTY_STATE).map(key => [key, given.get(key) ?? ''])));
}

/** What the Back button undoes: zooms, in the graph or in time. @type {(keyof State)[]} */
const ZOOM_FIELDS = ['zoom', 'skip', 'merge', 'time', 'task', 'slower'];
/** Marks the entries of the browser's history that the page has seen. */
const SEEN = 'seen';

/** @param {State} state @param {State} earlier */
function writeState(state, earlier) {
	const address = new URL(location.href);
	// Inside a frame, the history is the outer page's.
	const isStep = window.parent === window && ZOOM_FIELDS.some(field => state[field] !== earlier[field]);

	address.hash = String(new URLSearchParams(Object.entries(state).filter(([, value]) => value)));
	if (address.href === location.href)
		return;
	history[isStep ? 'pushState' : 'replaceState'](SEEN, '', address);
	dispatchEvent(new Event('statewritten'));
}

/**
 * The state after the address has changed. A new address is taken whole, but Back and Forward bring
 * only an entry's zoom, and the view in which that was made.
 * @param {State} current
 */
function followAddress(current) {
	const entry = readState();

	if (history.state !== SEEN) {
		history.replaceState(SEEN, '');
		return entry;
	}

	/** @type {(keyof State)[]} */
	const fields = [...ZOOM_FIELDS, 'function', ...entry.zoom || entry.skip ? /** @type {const} */ (['view', 'group']) : []];
	const state = { ...current, ...Object.fromEntries(fields.map(field => [field, entry[field]])) };

	writeState(state, state);
	return state;
}

/** @param {Func} func */
function functionKey(func) {
	return func.key ??= hashText(`${func.kind}\n${func.file}\n${func.name}`).toString(36) + (func.inlined ? INLINED_MARK : '');
}

/** @param {Profile} profile @param {string} key @returns {number} -1 if there is none */
function findFunction({ functions }, key) {
	// Most keys come from a click, and then the other names need not be hashed.
	const known = functions.findIndex(func => func.key === key && func.kind !== 'root');

	return known >= 0 || !key ? known : functions.findIndex(func => functionKey(func) === key && func.kind !== 'root');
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
		const keys = frame.children().map(({ func }) => functionKey(root.profile.functions[func]));
		// Another build may have inlined it, or not.
		const other = key.endsWith(INLINED_MARK) ? key.slice(0, -1) : key + INLINED_MARK;
		const child = frame.children()[keys.indexOf(keys.includes(key) ? key : other)];

		if (!child?.weight)
			break;
		frame = child;
	}
	return frame;
}
