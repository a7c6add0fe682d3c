// Asking the daemon. The token lasts as long as the tab, and never enters an address or a cookie.

export class Refusal extends Error {
	/** @param {number} status @param {string} message */
	constructor(status, message) {
		super(message);
		this.needsToken = status === 401;
	}
}

export const hasToken = () => sessionStorage.getItem('token') !== null;

/** @param {string} token */
export const setToken = token => sessionStorage.setItem('token', token.trim());

/** @param {string} path @param {Record<string, string>} query @param {AbortSignal} [signal] */
export async function ask(path, query, signal) {
	const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem('token')}` } : {};
	// The page's own address may hold a password, which fetch() refuses.
	const address = `${new URL(path, location.origin + location.pathname)}?${new URLSearchParams(query)}`;
	const response = await fetch(address, { headers, signal }).catch(error => {
		throw signal?.aborted ? error : new Refusal(0, 'The daemon does not answer.');
	});

	if (!response.ok)
		throw new Refusal(response.status, await response.text());
	return response;
}

/** Without its first and last millisecond, which a neighbour may share. @param {import('./spans.js').Span} span */
export function spanArgument([start, end]) {
	const margin = end - start > 2 ? 1 : 0;

	return [start + margin, end - margin].map(ms => `@${(ms / 1000).toFixed(3)}`).join('..');
}

/** @param {Response} response @param {string} header @returns {Record<string, number>} */
export function coverage(response, header) {
	const pairs = response.headers.get(header)?.matchAll(/(\w+)=(\d+)/g) ?? [];

	return Object.fromEntries([...pairs].map(([, name, value]) => [name, Number(value)]));
}
