// The colours of frames. svg.c has the same hues.
'use strict';

/** @type {Record<Kind, {hue: number, spread: number, saturation: number}>} */
const TINTS = {
	user: { hue: 14, spread: 32, saturation: 90 },
	kernel: { hue: 188, spread: 24, saturation: 58 },
	jit: { hue: 88, spread: 44, saturation: 48 },
	marker: { hue: 350, spread: 0, saturation: 75 },
	task: { hue: 220, spread: 0, saturation: 16 },
	root: { hue: 220, spread: 0, saturation: 16 },
	python: { hue: 48, spread: 12, saturation: 85 },
	java: { hue: 125, spread: 30, saturation: 45 },
	javascript: { hue: 72, spread: 20, saturation: 60 },
	ruby: { hue: 318, spread: 20, saturation: 60 },
	php: { hue: 248, spread: 24, saturation: 60 },
	perl: { hue: 282, spread: 20, saturation: 48 },
};

/** @type {[Kind, string][]} */
const LEGEND = [['user', 'user'], ['kernel', 'kernel'], ['jit', 'JIT'], ['python', 'Python'], ['java', 'Java'],
	['javascript', 'JavaScript'], ['ruby', 'Ruby'], ['php', 'PHP'], ['perl', 'Perl']];

/** FNV-1a. @param {string} text */
function hashText(text) {
	let hash = 0x811c9dc5;

	for (let i = 0; i < text.length; i++)
		hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
	return hash >>> 0;
}

class Palette {
	/** @param {Profile} profile @param {boolean} dark */
	constructor(profile, dark) {
		this.profile = profile;
		this.dark = dark;
		this.text = dark ? '#f4f6f9' : '#16191d';
		this.narrow = dark ? '#2b313a' : '#e3e6ea';
		this.match = dark ? '#a23bb8' : '#e58cf2';
		this.changeScale = profile.compared ? profile.changeScale() : 0;
		/** @type {Map<number, string>} */
		this.known = new Map();
	}

	/** @param {Kind} kind @param {boolean} inlined @param {number} shade from 0 to 1 */
	ofKind(kind, inlined, shade) {
		const { hue, spread, saturation } = TINTS[kind];
		const lightness = this.dark ? (inlined ? 26 : 38) - 5 * shade : (inlined ? 85 : 73) - 4 * shade;

		return `hsl(${hue + spread * shade} ${saturation * (this.dark ? 0.72 : 1)}% ${lightness}%)`;
	}

	/** @param {number} change */
	ofChange(change) {
		const strength = Math.min(Math.abs(change) / this.changeScale, 1) ** 0.7;
		const [neutral, grew, shrank] = this.dark ?
			[[58, 63, 72], [190, 48, 48], [36, 104, 200]] :
			[[226, 228, 232], [250, 106, 96], [96, 160, 250]];
		const full = change > 0 ? grew : shrank;

		return `rgb(${neutral.map((from, i) => Math.round(from + (full[i] - from) * strength))})`;
	}

	/** @param {Frame} frame */
	ofFrame(frame) {
		if (this.profile.compared)
			return this.ofChange(this.profile.change(frame));

		const key = 2 * frame.func + Number(frame.inlined);
		let colour = this.known.get(key);

		if (!colour) {
			const { name, kind } = this.profile.functions[frame.func];

			colour = this.ofKind(kind, frame.inlined, hashText(name) % 101 / 100);
			this.known.set(key, colour);
		}
		return colour;
	}

	/** Colours with their meanings, of those that this profile needs. @returns {string[][]} */
	legend() {
		const scale = this.changeScale;

		if (this.profile.compared) {
			return [[this.ofChange(-scale), `shrank ${(100 * scale).toFixed(0)} points`],
				[this.ofChange(0), 'same'],
				[this.ofChange(scale), `grew ${(100 * scale).toFixed(0)} points`]];
		}

		const kinds = new Set(this.profile.functions.map(func => func.kind));
		const entries = LEGEND.filter(([kind]) => kinds.has(kind))
			.map(([kind, name]) => [this.ofKind(kind, false, 0.5), name]);

		if (this.profile.hasInlined)
			entries.push([this.ofKind('user', true, 0.5), 'inlined']);
		return entries;
	}
}
