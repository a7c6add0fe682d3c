// Unpacks the long lists in the page's data.
'use strict';

/**
 * @typedef {object} Packed As page_values.c writes it.
 * @property {number} count of numbers, or of the bytes of JSON
 * @property {0 | 1 | 2 | 4 | 8} width of a number in bytes, little-endian; 8 is floating point, and 0 JSON
 * @property {string} gzip in base64
 *
 * @typedef {Uint8Array | Uint16Array | Uint32Array | Float64Array | number[]} Numbers
 */

/** @param {string} digits */
function decodeBase64(digits) {
	// It is several times as fast, but came to browsers only in 2025.
	if ('fromBase64' in Uint8Array && typeof Uint8Array.fromBase64 === 'function')
		return Uint8Array.fromBase64(digits);
	return Uint8Array.from(atob(digits), character => character.charCodeAt(0));
}

/** @param {Packed} packed @returns {Promise<unknown>} */
async function unpack({ count, width, gzip }) {
	const bytes = new Uint8Array(count * (width || 1));
	const { readable, writable } = new DecompressionStream('gzip');
	const reader = readable.getReader(), writer = writable.getWriter();

	// The reader gets the same error.
	Promise.all([writer.write(decodeBase64(gzip)), writer.close()]).catch(() => {});
	for (let at = 0, chunk; (chunk = (await reader.read()).value); at += chunk.length)
		bytes.set(chunk, at);
	if (!width)
		return JSON.parse(new TextDecoder().decode(bytes));
	return new { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array, 8: Float64Array }[width](bytes.buffer);
}

/** Replaces each packed list among the objects' values. @param {(object | undefined)[]} owners */
async function unpackValues(owners) {
	await Promise.all(owners.flatMap((owner = {}) => Object.entries(owner)
		.filter(([, value]) => value.gzip)
		.map(async ([key, value]) => Object.assign(owner, { [key]: await unpack(value) }))));
}
