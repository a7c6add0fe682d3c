// The classes that colour a timeline's rows. A row keeps its colour when others come and go.

/** As many as history.css has, and as the daemon sends rows. */
const CLASSES = Array.from({ length: 8 }, (_, i) => `row${i}`);

/** @type {Map<string, string>} */
const given = new Map();

/** One for each row, and then the rest's. @param {import('./activity.js').Activity} activity */
export function rowClasses({ group, rows }) {
	const names = rows.map(row => `${group}=${row.value}`);
	const kept = names.map(name => given.get(name)).map((colour, i, all) => all.indexOf(colour) === i ? colour : undefined);
	const free = CLASSES.filter(colour => !kept.includes(colour));
	const classes = kept.map(colour => colour ?? free.shift() ?? 'rest');

	names.forEach((name, i) => given.set(name, classes[i]));
	return [...classes, 'rest'];
}
