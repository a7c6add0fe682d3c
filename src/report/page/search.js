// Finds functions by their names, and says how much of the profile they have.
'use strict';

/**
 * @typedef {object} Found
 * @property {Uint8Array | null} marks by function; null if the search could not be made
 * @property {string} text what to tell the user
 */

/** @param {string} text @param {boolean} isPattern @returns {(name: string) => boolean} */
function nameTest(text, isPattern) {
	const pattern = isPattern && new Pattern(text), lower = text.toLowerCase();

	return pattern ? name => pattern.test(name) : name => name.toLowerCase().includes(lower);
}

/** Both forms of a name are tried. @param {Profile} profile @param {string} text @param {boolean} isPattern */
function markFunctions({ functions }, text, isPattern) {
	const test = nameTest(text, isPattern);

	return Uint8Array.from(functions, func =>
		Number(isFunction(func) && (test(func.short) || (func.name !== func.short && test(func.name)))));
}

/** The share is that of all stacks with a match. @param {Profile} profile @param {Uint8Array} marks */
function matchedText(profile, marks) {
	const amount = { weight: 0, second: 0 };
	const names = new Set(profile.functions.filter((_, func) => marks[func]).map(func => func.name));

	for (const node of profile.outermost(func => marks[func] > 0))
		addAmount(amount, profile.total(node));

	const share = profile.compared ? amountText(profile, amount) : percentText(shareOf(amount.weight, profile.whole.weight));

	return `${share} matched, in ${countText(names.size, 'name')}`;
}

/** @param {Profile} profile @param {string} text @param {boolean} isPattern @returns {Found} */
function search(profile, text, isPattern) {
	if (!text)
		return { marks: null, text: '' };
	try {
		const marks = markFunctions(profile, text, isPattern);

		if (marks.includes(1))
			return { marks, text: matchedText(profile, marks) };
		return { marks, text: !isPattern && /[|^$\\]|\.[*+]/.test(text) ? 'No match as text: try Regex' : 'No match' };
	} catch (error) {
		if (error instanceof PatternError)
			return { marks: null, text: error.message };
		throw error;
	}
}
