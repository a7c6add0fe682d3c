// Regular expressions in time that is linear in the text. The browser's own backtrack: on long C++
// names they need seconds for ".*find", and cannot be stopped.
'use strict';

const PATTERN_TOKEN = /\\(?:x[\da-f]{2}|u[\da-f]{4}|.)|\[(?:\\.|[^\]\\])*\]|\(\?<\w+>|\(\?<?.|(?:\{\d+(?:,\d*)?\}|[*+?])\??|./gis;
/** The steps that a pattern may take to be built and to fill its table: a fraction of a second. */
const PATTERN_BUDGET = 500000;

/**
 * @typedef {'edge' | 'word' | 'other'} Side What lies on one side of a place in the text.
 *
 * @typedef {object} Step A state of Thompson's automaton.
 * @property {number} id
 * @property {Step[]} next none after the last
 * @property {RegExp} [consumes] one character
 * @property {(left: Side, right: Side) => boolean} [holds]
 *
 * @typedef {(next: Step) => Step} Piece Makes its steps, in front of `next`.
 * @typedef {{steps: Step[], left: Side, after: Place[]}} Place `after` is by the next character.
 */

/** @type {Map<string, Step['holds']>} */
const ANCHORS = new Map([
	['^', left => left === 'edge'],
	['$', (_, right) => right === 'edge'],
	['\\b', (left, right) => (left === 'word') !== (right === 'word')],
	['\\B', (left, right) => (left === 'word') === (right === 'word')],
]);

/** Its message is for the user. */
class PatternError extends Error {}

/** It ignores letter case. */
class Pattern {
	/** @type {Map<string, Place>} */
	places = new Map();
	/** @type {Place} */
	matched = { steps: [], left: 'edge', after: [] };
	work = 0;

	/** @param {string} text */
	constructor(text) {
		try {
			RegExp(text);
		} catch {
			throw new PatternError('Not a valid pattern');
		}
		/** @type {string[]} Those yet to be read, from the last. */
		this.tokens = [...text.match(PATTERN_TOKEN) ?? []].reverse();
		this.start = this.readChoice()(this.step([]));
		this.first = this.place([], 'edge');
	}

	spend() {
		if (++this.work > PATTERN_BUDGET)
			throw new PatternError('The pattern is too complex');
		return this.work;
	}

	/** @param {Step[]} next @param {Partial<Step>} condition @returns {Step} */
	step(next, condition = {}) {
		return { id: this.spend(), next, ...condition };
	}

	/** Up to a ")" or the end. @returns {Piece} */
	readChoice() {
		/** @type {Piece[][]} */
		const branches = [[]];

		for (let token; (token = this.tokens.pop()) && token !== ')';) {
			if (token === '|')
				branches.push([]);
			else
				branches[branches.length - 1].push(this.readRepeat(this.readAtom(token)));
		}
		return next => this.step(branches.map(pieces => pieces.reduceRight((rest, piece) => piece(rest), next)));
	}

	/** @param {string} token @returns {Piece} */
	readAtom(token) {
		const holds = ANCHORS.get(token);

		if (holds)
			return next => this.step([next], { holds });
		if (/^\((\?:|\?<\w+>)?$/.test(token))
			return this.readChoice();
		if (/^(\(|\\[1-9k])/.test(token))
			throw new PatternError(`Patterns cannot use ${token}`);

		const consumes = new RegExp(token, 'i');

		return next => this.step([next], { consumes });
	}

	/** @param {Piece} piece @returns {Piece} */
	readRepeat(piece) {
		const token = this.tokens.at(-1) ?? '';
		const counts = /^\{(\d+)(,?)(\d*)\}/.exec({ '*': '{0,}', '+': '{1,}', '?': '{0,1}' }[token[0]] ?? token);

		if (!counts)
			return piece;
		this.tokens.pop();

		const least = Number(counts[1]), most = counts[2] ? Number(counts[3] || Infinity) : least;

		return next => {
			let start = this.step([next]);

			if (most === Infinity)
				start.next.push(piece(start));
			for (let left = most === Infinity ? 0 : most - least; left > 0; left--)
				start = this.step([piece(start), next]);
			for (let i = 0; i < least; i++)
				start = piece(start);
			return start;
		};
	}

	/** @param {Step[]} steps @param {Side} left */
	place(steps, left) {
		const key = left + steps.map(step => step.id).sort((a, b) => a - b);
		const place = this.places.get(key) ?? { steps, left, after: [] };

		this.places.set(key, place);
		return place;
	}

	/** @param {Place} place @param {number} code of a character, or 0 at the end */
	advance({ steps, left }, code) {
		const character = String.fromCharCode(code);
		const right = !code ? 'edge' : /\w/.test(character) ? 'word' : 'other';
		/** @type {Set<Step>} */
		const passed = new Set();
		// A loop over a set also visits what is added meanwhile.
		const reached = new Set([this.start, ...steps]);

		for (const step of reached) {
			this.spend();
			if (!step.next.length)
				return this.matched;
			if (step.consumes?.test(character))
				passed.add(step.next[0]);
			else if (!step.consumes && (step.holds?.(left, right) ?? true))
				step.next.forEach(next => reached.add(next));
		}
		return this.place([...passed], right);
	}

	/** @param {string} text which has no control characters */
	test(text) {
		let place = this.first;

		for (let i = 0; i <= text.length && place !== this.matched; i++) {
			const code = i < text.length ? text.charCodeAt(i) : 0;

			place = place.after[code] ??= this.advance(place, code);
		}
		return place === this.matched;
	}
}
