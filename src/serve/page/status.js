// Keeps asking how the daemon is, and says what is wrong.
import { Refusal, ask } from './daemon.js';
import { showSentences } from './dom.js';
import { SECOND, lengthText, timeText } from './spans.js';
import { showLogin } from './token.js';

const INTERVAL = SECOND;
const PATIENCE = 3 * SECOND;

/**
 * @typedef {object} Status times are in milliseconds
 * @property {number} now
 * @property {number} started
 * @property {number} window its length
 * @property {number} closed when the newest one ended
 * @property {number} stored
 * @property {number} waiting
 * @property {number} dropped
 * @property {string | null} refusal the disk's
 */

/** @param {number} count */
const windows = count => count === 1 ? '1 window' : `${count} windows`;

/** @param {Status} status */
function troubles({ now, window, closed, waiting, dropped, refusal }) {
	const isLate = now - closed > 2 * window + 10 * SECOND;

	return [
		waiting ? `The store cannot be written: ${refusal}. Waiting in memory, and not shown here: ${windows(waiting)}.` : '',
		dropped ? `Dropped because the disk was too full or too slow: ${windows(dropped)}.` : '',
		isLate ? `No window has reached the store for ${lengthText(now - closed)}: its disk may be stuck.` : '',
	].filter(Boolean);
}

export class StatusWatch {
	/** @param {(status: Status) => void} onStatus */
	constructor(onStatus) {
		this.onStatus = onStatus;
		this.heardAt = Date.now();
		this.isAsking = false;
		this.timer = 0;
		document.addEventListener('visibilitychange', () => this.check());
	}

	/** Goes on by itself, unless the page is hidden or needs a token. */
	async check() {
		if (this.isAsking)
			return;
		clearTimeout(this.timer);
		this.isAsking = true;
		try {
			const status = JSON.parse(await (await ask('status', {}, { patience: PATIENCE })).body.text());

			this.heardAt = Date.now();
			showLogin(false);
			showSentences('troubles', troubles(status));
			this.onStatus(status);
		} catch (error) {
			if (!(error instanceof Refusal))
				throw error;
			if (error.status === 401)
				return;
			showSentences('troubles', [error.mayPass
				? `The daemon has not answered since ${timeText(this.heardAt)}: it is stopped or out of reach. Still trying.`
				: error.message]);
		} finally {
			this.isAsking = false;
		}
		if (!document.hidden)
			this.timer = setTimeout(() => this.check(), INTERVAL);
	}
}
