// Unpacks the long lists of numbers in the page's data.
'use strict';

/**
 * @typedef {object} Packed As page_values.c writes it.
 * @property {number} count
 * @property {2 | 4 | 8} width of each in bytes, little-endian; 8 is floating point
 * @property {string} gzip in base64
 *
 * @typedef {Uint16Array | Uint32Array | Float64Array | number[]} Numbers
 */

/** @param {Packed} packed @returns {Promise<Numbers>} */
async function unpackNumbers({ count, width, gzip }) {
	const text = atob(gzip), packed = new Uint8Array(text.length), bytes = new Uint8Array(count * width);
	const { readable, writable } = new DecompressionStream('gzip');
	const reader = readable.getReader(), writer = writable.getWriter();

	for (let i = 0; i < text.length; i++)
		packed[i] = text.charCodeAt(i);
	// The reader gets the same error.
	Promise.all([writer.write(packed), writer.close()]).catch(() => {});
	for (let at = 0, chunk; (chunk = (await reader.read()).value); at += chunk.length)
		bytes.set(chunk, at);
	return new { 2: Uint16Array, 4: Uint32Array, 8: Float64Array }[width](bytes.buffer);
}

/** Replaces each packed list among the objects' values. @param {(object | undefined)[]} owners */
async function unpackValues(owners) {
	await Promise.all(owners.flatMap((owner = {}) => Object.entries(owner)
		.filter(([, value]) => value.gzip)
		.map(async ([key, value]) => Object.assign(owner, { [key]: await unpackNumbers(value) }))));
}
