// Asking the daemon, and asking again when it was away or busy.
import { queryText } from './address.js';
import { SECOND } from './spans.js';
import { showLogin, tokenHeaders } from './token.js';

/** Longer than the daemon lets a query wait and run. */
const PATIENCE = 150 * SECOND;
const RETRY = SECOND;
const UNAUTHORIZED = 401;
/** No answer, and what a busy daemon or a proxy before a stopped one says. */
const PASSING = [0, 502, 503, 504];

/** @typedef {Record<string, string | string[] | undefined>} Query */

export class Refusal extends Error {
	/** @param {number} status 0 without an answer @param {string} message */
	constructor(status, message) {
		super(message);
		this.status = status;
		this.mayPass = PASSING.includes(status);
	}
}

/**
 * Fails with a Refusal, also when `signal` aborts it.
 * @param {string} path @param {Query} query @param {{signal?: AbortSignal, patience?: number}} [limits]
 * @returns {Promise<{headers: Headers, body: Blob}>}
 */
export async function ask(path, query, { signal, patience = PATIENCE } = {}) {
	const request = new AbortController(), stop = () => request.abort();
	const timer = setTimeout(stop, patience);
	let response, body;

	signal?.addEventListener('abort', stop);
	try {
		response = await fetch(`${path}?${queryText(query)}`, { headers: tokenHeaders(), signal: request.signal });
		body = await response.blob();
	} catch {
		throw new Refusal(0, 'The daemon does not answer.');
	} finally {
		clearTimeout(timer);
	}
	if (response.ok)
		return { headers: response.headers, body };
	if (response.status === UNAUTHORIZED)
		showLogin(true);
	// The server's library and proxies refuse in HTML.
	throw new Refusal(response.status, body.type.startsWith('text/plain') ? (await body.text()).trim()
		: `The request was refused with status ${response.status}.`);
}

/** A question of which only the latest matters. */
export class Question {
	/**
	 * @param {string} path
	 * @param {(answer: {headers: Headers, body: Blob}, signal: AbortSignal) => Promise<void> | void} onAnswer
	 * @param {(refusal: Refusal) => void} onRefusal
	 */
	constructor(path, onAnswer, onRefusal) {
		this.path = path;
		this.onAnswer = onAnswer;
		this.onRefusal = onRefusal;
		this.request = new AbortController();
		/** @type {Query | null} */
		this.query = null;
		this.isOpen = false;
	}

	drop() {
		this.request.abort();
		this.query = null;
		this.isOpen = false;
	}

	/** @param {Query} query */
	differsFrom(query) {
		return !this.query || queryText(query) !== queryText(this.query);
	}

	/** @param {Query} query */
	async ask(query) {
		this.drop();
		this.query = query;
		this.isOpen = true;

		const { signal } = this.request = new AbortController();

		try {
			const answer = await ask(this.path, query, { signal });

			if (!signal.aborted)
				await this.onAnswer(answer, signal);
		} catch (error) {
			if (!(error instanceof Refusal))
				throw error;
			if (signal.aborted)
				return;
			if (error.status === UNAUTHORIZED)
				this.query = null;
			else
				this.onRefusal(error);
			if (error.mayPass) {
				setTimeout(() => signal.aborted || this.ask(query), RETRY);
				return;
			}
		}
		if (!signal.aborted)
			this.isOpen = false;
	}
}

/** Without its first and last millisecond, which a neighbour may share. @param {import('./spans.js').Span} span */
export function spanArgument([start, end]) {
	const margin = end - start > 2 ? 1 : 0;

	return [start + margin, end - margin].map(ms => `@${(ms / 1000).toFixed(3)}`).join('..');
}
